//! Takes into a layer the nodes after it that its kernel's epilogue can apply.
//!
//! A fusion is a function in [`FUSIONS`] that recognises one pattern at the layer's output. It says
//! only what the pattern computes. Whether the kernel can apply that next is for [`Epilogue`] to say.

mod activation;
mod affine;
mod epilogue;
mod formula;
mod pattern;

pub(crate) use activation::attached;
pub(crate) use epilogue::{Effect, Epilogue, Kernel};
pub(crate) use pattern::{Flow, Tail};

use crate::shapes::Known;
use pattern::Match;

/// More than any epilogue has. It ends the walk through a damaged graph with a cycle.
const MAX_NODES: usize = 64;

/// Finds a pattern. An error says that the model doesn't tell whether it is there.
type Fusion = fn(&Tail) -> Known<Option<Match>>;

/// An activation may start with a node that would pass for a bias or a clamp, so it is tried first.
const FUSIONS: &[Fusion] = &[
    activation::activation,
    activation::clamp,
    affine::batch_norm,
    affine::bias_or_scale,
    affine::residual,
    affine::view,
];

/// Fuses all that can follow a layer's first node, and gives those nodes.
pub(crate) fn fuse(mut tail: Tail, epilogue: &mut Epilogue) -> Known<Vec<usize>> {
    let (mut nodes, mut kept) = (Vec::new(), 0);
    'extend: loop {
        for fusion in FUSIONS {
            let Some(found) = fusion(&tail)? else {
                continue;
            };
            let Some(next) = tail.after(&found).filter(|_| nodes.len() < MAX_NODES) else {
                continue;
            };
            if let Some(extended) = epilogue.then(&found.effects) {
                nodes.extend(found.nodes);
                // A view is worth taking only for what comes after it.
                if found.effects != [Effect::View] {
                    kept = nodes.len();
                }
                (tail, *epilogue) = (next, extended);
                continue 'extend;
            }
        }
        nodes.truncate(kept);
        return Ok(nodes);
    }
}
