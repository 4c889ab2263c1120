//! Takes into a layer the nodes after it that its kernel's epilogue can apply.
//!
//! A fusion is a function in [`FUSIONS`] that recognises one pattern at the layer's output. It says
//! only what the pattern computes. Whether the kernel can apply that next is for [`Epilogue`] to say.

mod activation;
mod affine;
mod epilogue;
mod formula;
mod padding;
mod pattern;

pub(crate) use activation::{activation_of, attached, clip_bounds};
pub(crate) use epilogue::{Effect, Epilogue, Kernel};
pub(crate) use padding::with_padding_fused;
pub(crate) use pattern::{Flow, Match, Tail};

use crate::shapes::Known;

/// More than any epilogue has. It ends the walk through a damaged graph with a cycle.
const MAX_MATCHES: usize = 64;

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
    affine::transpose,
];

/// Fuses all that can follow a layer's first node, and gives the patterns in order.
pub(crate) fn fuse(mut tail: Tail, epilogue: &mut Epilogue) -> Known<Vec<Match>> {
    let (mut matches, mut kept) = (Vec::new(), 0);
    'extend: loop {
        for fusion in FUSIONS {
            let Some(found) = fusion(&tail)? else {
                continue;
            };
            let Some(next) = tail.after(&found).filter(|_| matches.len() < MAX_MATCHES) else {
                continue;
            };
            if let Some(extended) = epilogue.then(&found.effects) {
                // A view is worth taking only for what comes after it.
                if found.effects != [Effect::View] {
                    kept = matches.len() + 1;
                }
                matches.push(found);
                (tail, *epilogue) = (next, extended);
                continue 'extend;
            }
        }
        matches.truncate(kept);
        return Ok(matches);
    }
}
