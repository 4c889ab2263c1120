//! The step of attention. A head is read through strides where it lies.

use kerntune_space::{Dtype, Workload};

use super::builder::{Builder, shape_of};
use crate::lower::Heads;
use crate::run::error::RunError;
use crate::run::program::Op;
use crate::run::view::{View, plain};
use crate::shapes::{ATTENTION, Call};

/// The axes in order, but for two neighbours, the first of which is so far from the end.
fn swapping(rank: usize, from_end: usize) -> Vec<usize> {
    let mut order = plain(rank);
    order.swap(rank - from_end, rank - from_end + 1);
    order
}

pub(super) fn emit(
    builder: &mut Builder,
    call: Call,
    workload: &Workload,
) -> Result<View, RunError> {
    let Heads {
        shapes,
        mask,
        is_one_head,
    } = Heads::of(call)?;
    let (rank, specs) = (shapes[0].len(), workload.inputs());
    // The kernel has the heads side by side in each row.
    let by_row = swapping(rank, 3);
    let has_rows = call.node.op != ATTENTION && call.input(0)?.rank() == 3;
    let mut inputs = Vec::new();
    for (at, shape) in shapes[..3].iter().chain(&mask).enumerate() {
        let mut view = builder.input(call, at)?;
        if call.node.op == ATTENTION && at == 1 {
            view = view.permuted(&swapping(view.rank(), 2));
        }
        if is_one_head && view.rank() > 2 {
            view.shape.insert(view.rank() - 2, 1);
            view.strides.insert(view.strides.len() - 2, 0);
        }
        let view = match at {
            3 => view.broadcast(shape),
            _ if has_rows => view,
            _ => view.broadcast(shape).permuted(&by_row),
        };
        inputs.push(builder.rows(view, specs[at].1.shape()));
    }
    let output = builder.inner(Dtype::F32, &shapes[3], &by_row);
    let rows = builder.rows(
        output.permuted(&by_row),
        workload.output().expect("its rule is built in").shape(),
    );
    builder.push(Op::Layer(workload.clone(), None), inputs, rows.clone());
    Ok(builder.reshaped(
        if has_rows { rows } else { output },
        &shape_of(call.output()?),
    ))
}
