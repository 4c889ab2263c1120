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
    pub(super) fn moved(&self, starts: [*const f32; 4], index: usize) -> [*const f32; 4] {
        std::array::from_fn(|tensor| starts[tensor].wrapping_add(index * self.strides[tensor]))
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
