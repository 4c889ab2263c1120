//! Which kernels run an operator.

use kerntune_space::internal::op::Op;

use crate::kernel::Family;

pub(crate) fn of(op: &Op) -> &dyn Family {
    match op {
        Op::Window(window) => window,
        Op::Reduce(reduce) => reduce,
        Op::Dense(dense) => dense,
        Op::Quantised(layer) => layer,
        Op::Norm(norm) => norm,
        Op::Attention(attention) => attention,
    }
}
