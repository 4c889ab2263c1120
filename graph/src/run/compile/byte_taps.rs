//! The constants of an 8-bit layer, as its kernel takes them.

use std::borrow::Cow;

use crate::constant::Constant;
use crate::element::ElementType;
use crate::encoding::{Encoding, Quantised};
use crate::error::ModelError;
use crate::run::program::ByteTaps;

/// The farthest that an input or a weight is from its zero point.
const REACH: i64 = 255;

/// `factors` has what follows the layer's own scales, for each filter.
pub(super) fn byte_taps<'a>(
    quantised: &Quantised,
    (taps, bias): (&'a Constant, Option<&Constant>),
    factors: &[f32],
    has_filters_first: bool,
) -> Result<ByteTaps<'a>, ModelError> {
    let (weights, filters) = (
        quantised.input(1).expect("a layer's weights are encoded"),
        factors.len(),
    );
    // The kernels take signed weights, which are 128 less than unsigned ones.
    let shift = weights.range().0 + 128;
    let taps = match taps.bytes()? {
        Cow::Borrowed(bytes) if shift == 0 => Cow::Borrowed(bytemuck::cast_slice(bytes)),
        bytes => bytes
            .iter()
            .map(|byte| byte.wrapping_sub(shift as u8) as i8)
            .collect(),
    };
    let output = quantised.output.as_ref();
    let scale = |(factor, own): (&f32, f32)| factor * own / output.map_or(1.0, Encoding::scale);
    let scales = factors
        .iter()
        .zip(quantised.sum_scales().into_iter().cycle())
        .map(scale);
    let bias = match bias.filter(|_| output.is_some()) {
        Some(bias) => quantised.whole_bias(&bias.read(|stored| stored)?),
        None => vec![0.0],
    };
    let mut all = ByteTaps {
        taps,
        zeros: (weights.zeros.iter().cycle().take(filters))
            .map(|zero| (zero - shift) as i8)
            .collect(),
        scales: scales
            .filter(|_| quantised.element() != ElementType::I32)
            .collect(),
        whole_bias: output.map(|_| {
            bias.iter()
                .cycle()
                .take(filters)
                .map(|&bias| bias as i32)
                .collect()
        }),
    };
    make_room(&mut all, has_filters_first);
    Ok(all)
}

/// A quantiser gives a filter whose weights are next to nothing a bias that nearly fills 32 bits, so its sum could
/// wrap. Such a filter gets half of each, and twice the scale. The bit that its weights lose is nothing beside its bias.
fn make_room(all: &mut ByteTaps, has_filters_first: bool) {
    let (filters, terms) = (all.zeros.len(), all.taps.len() / all.zeros.len());
    for (filter, bias) in all.whole_bias.iter_mut().flatten().enumerate() {
        let places = (0..terms).map(|term| match has_filters_first {
            true => filter * terms + term,
            false => term * filters + filter,
        });
        let (zero, room) = (
            i64::from(all.zeros[filter]),
            i64::from(i32::MAX) - i64::from(*bias).abs(),
        );
        let reach = || {
            places
                .clone()
                .map(|at| (i64::from(all.taps[at]) - zero).abs())
        };
        if room >= REACH * REACH * terms as i64 || room >= REACH * reach().sum::<i64>() {
            continue;
        }
        let taps = all.taps.to_mut();
        places.for_each(|at| taps[at] = ((i64::from(taps[at]) - zero) / 2) as i8);
        (all.zeros[filter], *bias) = (0, *bias / 2);
        all.scales[filter] *= 2.0;
    }
}
