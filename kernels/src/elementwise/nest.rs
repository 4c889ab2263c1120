//! Orders and merges the loops over tensors with strides.

/// The output's place among a loop's strides, after those of three operands.
pub(super) const OUTPUT: usize = 3;

#[derive(Clone, Copy)]
pub(super) struct Loop {
    pub(super) len: usize,
    pub(super) strides: [usize; 4],
}

impl Loop {
    #[inline(always)]
    pub(super) fn moved<T>(&self, starts: [*const T; 4], index: usize) -> [*const T; 4] {
        std::array::from_fn(|tensor| starts[tensor].wrapping_add(index * self.strides[tensor]))
    }
}

/// The two innermost loops: some rows, each contiguous in the output.
pub(super) struct Block<T = f32> {
    pub(super) starts: [*const T; 4],
    pub(super) rows: Loop,
    pub(super) columns: Loop,
}

/// How far past its first element a tensor's last one lies.
pub(super) fn reach(loops: &[Loop], tensor: usize) -> usize {
    let own = |axis: &Loop| (axis.len - 1).strict_mul(axis.strides[tensor]);
    loops.iter().map(own).fold(0, usize::strict_add)
}

/// Visits the blocks of one of so many parts. The parts have different indices of one loop, and so
/// different elements of the output.
pub(super) fn each_block<T>(
    loops: &[Loop],
    starts: [*const T; 4],
    [part, parts]: [usize; 2],
    visit: &impl Fn(Block<T>),
) {
    // The outermost loop that is long enough to share, or else the innermost.
    let shared = (loops.iter())
        .position(|axis| axis.len >= 4 * parts)
        .unwrap_or(loops.len() - 1);
    let [start, end] = [part, part + 1].map(|part| loops[shared].len * part / parts);
    if start < end {
        let starts = loops[shared].moved(starts, start);
        walk(loops, 0, starts, (shared, end - start), visit);
    }
}

/// Runs the loops from `depth` on. Of the loop `share.0`, it runs only `share.1` indices.
fn walk<T>(
    loops: &[Loop],
    depth: usize,
    starts: [*const T; 4],
    share: (usize, usize),
    visit: &impl Fn(Block<T>),
) {
    let own = |depth: usize| Loop {
        len: if depth == share.0 {
            share.1
        } else {
            loops[depth].len
        },
        ..loops[depth]
    };
    let rows = own(depth);
    if depth + 2 == loops.len() {
        return visit(Block {
            starts,
            rows,
            columns: own(depth + 1),
        });
    }
    for index in 0..rows.len {
        walk(loops, depth + 1, rows.moved(starts, index), share, visit);
    }
}

/// At least two loops, the outermost first. The last steps through the output one element at a time.
/// Where it doesn't do so through the first operand, the one before it does if any can.
pub(super) fn loops(shape: &[usize], strides: &[&[usize]]) -> Vec<Loop> {
    assert!(!shape.contains(&0), "an empty tensor needs no loop");
    let (output, operands) = strides.split_last().expect("there is an output");
    let axes = shape.iter().enumerate().filter(|&(_, &len)| len > 1);
    let axes = axes.map(|(axis, &len)| {
        let stride = |operand: usize| operands.get(operand).map_or(0, |strides| strides[axis]);
        let strides = [stride(0), stride(1), stride(2), output[axis]];
        Loop { len, strides }
    });
    let mut axes: Vec<Loop> = axes.collect();
    axes.sort_by_key(|axis| axis.strides[OUTPUT]);
    let (mut loops, mut span) = (Vec::<Loop>::new(), 1);
    for axis in axes {
        assert!(
            axis.strides[OUTPUT] >= span,
            "the output's elements overlap"
        );
        span = span.strict_add((axis.len - 1).strict_mul(axis.strides[OUTPUT]));
        match loops.last_mut() {
            Some(inner) if inner.strides.map(|stride| stride * inner.len) == axis.strides => {
                inner.len *= axis.len;
            }
            _ => loops.push(axis),
        }
    }
    let once = Loop {
        len: 1,
        strides: [1; 4],
    };
    if loops.first().is_none_or(|inner| inner.strides[OUTPUT] != 1) {
        loops.insert(0, once);
    }
    if loops.len() == 1 {
        loops.push(once);
    }
    if loops[0].strides[0] > 1
        && let Some(along) = loops.iter().position(|axis| axis.strides[0] == 1)
    {
        loops[1..=along].rotate_right(1);
    }
    loops.reverse();
    loops
}
