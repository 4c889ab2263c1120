//! One layer's weights, and the packed copies that its plans share.

use std::sync::{Arc, Mutex, PoisonError, Weak};

use kerntune_space::Weights;
use kerntune_space::internal::WeightViews;
use kerntune_space::internal::op::Op;

use crate::PlanError;
use crate::buffer::Buffer;
use crate::element::{Tensor, to_f64};
use crate::error::expect;

/// One layer's weights, for several plans. Those whose loops read them in the same order share one
/// packed copy, whatever their schedules and shapes. It lasts as long as any of these plans.
pub struct SharedWeights<'a> {
    source: Source<'a>,
    packed: PackedCopies,
}

/// The packed copies of one layer's weights, for a caller that holds the weights only while it plans.
#[derive(Clone, Default)]
pub struct PackedCopies(Arc<Mutex<Vec<PackedCopy>>>);

type PackedCopy = (Packing, Weak<Buffer>);

impl PackedCopies {
    /// `weights` must have the same values each time.
    pub fn of<'a>(&self, weights: Weights<'a>) -> SharedWeights<'a> {
        SharedWeights {
            source: Source::Borrowed(weights.into()),
            packed: self.clone(),
        }
    }
}

enum Source<'a> {
    Borrowed(WeightViews<'a>),
    Owned([Option<Tensor>; 3]),
}

/// The name of an order, and every number that it depends on.
#[derive(PartialEq)]
pub(crate) struct Packing(pub(crate) &'static str, pub(crate) Vec<usize>);

impl<'a> SharedWeights<'a> {
    /// Packs nothing until a plan is built.
    pub fn new(weights: Weights<'a>) -> Self {
        PackedCopies::default().of(weights)
    }

    /// From the weights, with the output channels last, the bias and the scales.
    #[cfg_attr(not(feature = "trial"), expect(dead_code))]
    pub(crate) fn owning(tensors: [Option<Tensor>; 3]) -> Self {
        Self {
            source: Source::Owned(tensors),
            packed: PackedCopies::default(),
        }
    }

    pub(crate) fn views(&self) -> WeightViews<'_> {
        match &self.source {
            Source::Borrowed(views) => *views,
            Source::Owned(tensors) => {
                let [taps, bias, scales] = tensors
                    .each_ref()
                    .map(|tensor| tensor.as_ref().map(Tensor::view));
                WeightViews {
                    taps,
                    bias,
                    scales,
                    ..WeightViews::default()
                }
            }
        }
    }

    /// The copy of this packing that some plan holds, or else `len` new bytes that `pack` fills in.
    pub(crate) fn packed(
        &self,
        packing: Packing,
        len: usize,
        pack: impl FnOnce(WeightViews<'_>, &mut [u8]),
    ) -> Result<Arc<Buffer>, PlanError> {
        let mut packed = self.packed.0.lock().unwrap_or_else(PoisonError::into_inner);
        packed.retain(|(_, buffer)| buffer.strong_count() > 0);
        let known = packed.iter().find(|(known, _)| *known == packing);
        if let Some(buffer) = known.and_then(|(_, buffer)| buffer.upgrade()) {
            return Ok(buffer);
        }
        let mut buffer = Buffer::zeroed(len)?;
        pack(self.views(), buffer.bytes_mut());
        let buffer = Arc::new(buffer);
        packed.push((packing, Arc::downgrade(&buffer)));
        Ok(buffer)
    }

    /// Checks that these are the constants that `op` takes.
    pub(crate) fn check(&self, op: &Op) -> Result<(), PlanError> {
        let WeightViews {
            taps,
            bias,
            scales,
            zero_points,
            ..
        } = self.views();
        for (tensor, (name, wanted)) in [taps, bias, scales, zero_points]
            .into_iter()
            .zip(op.constants().named())
        {
            let takes_one = matches!((op, name), (Op::Quantised(_), "scales" | "zero_points"));
            match (tensor, wanted) {
                (Some(one), Some(spec))
                    if takes_one && expect(name, one, spec.dtype(), 1).is_ok() => {}
                (Some(tensor), Some(spec)) => expect(name, tensor, spec.dtype(), spec.len())?,
                (Some(_), None) => return Err(PlanError::Unused(name)),
                (None, Some(_)) if matches!(name, "weights" | "scales") => {
                    return Err(PlanError::Missing(name));
                }
                (None, _) => {}
            }
        }
        let scales = scales.map(to_f64).unwrap_or_default();
        let unusable = scales.iter().position(|scale| !scale.is_finite());
        unusable.map_or(Ok(()), |at| Err(PlanError::Scale(at)))
    }
}
