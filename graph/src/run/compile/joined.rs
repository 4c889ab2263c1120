//! The weights of several products as those of one.

use std::borrow::Cow;

use kerntune_kernels::internal::PackedCopies;

use crate::run::program::{ByteTaps, FloatTaps, LayerWeights, Taps};

/// The members are all in floats, or all in bytes with an output in floats.
pub(super) fn side_by_side(members: &[LayerWeights], terms: usize) -> LayerWeights<'static> {
    let (mut floats, mut bytes, mut zeros, mut scales) =
        (Vec::new(), Vec::new(), Vec::new(), Vec::new());
    for member in members {
        match &member.taps {
            Taps::Floats(own) => {
                floats.push((&own.unscaled[..], member.has_filters_first));
                scales.extend(&own.scales);
            }
            Taps::Bytes(own) => {
                bytes.push((&own.taps[..], member.has_filters_first));
                zeros.extend(&own.zeros);
                scales.extend(&own.scales);
            }
        }
    }
    LayerWeights {
        taps: match bytes.is_empty() {
            true => Taps::Floats(FloatTaps {
                unscaled: matrix(&floats, terms),
                scales,
            }),
            false => Taps::Bytes(ByteTaps {
                taps: matrix(&bytes, terms),
                zeros,
                scales,
                whole_bias: None,
            }),
        },
        has_filters_first: false,
        bias: members
            .iter()
            .flat_map(|member| &member.bias)
            .copied()
            .collect(),
        packed: PackedCopies::default(),
    }
}

/// Each part says whether it has its filters first.
fn matrix<T: Copy>(parts: &[(&[T], bool)], terms: usize) -> Cow<'static, [T]> {
    let mut all = Vec::with_capacity(parts.iter().map(|(taps, _)| taps.len()).sum());
    for term in 0..terms {
        for &(taps, has_filters_first) in parts {
            let filters = taps.len() / terms;
            match has_filters_first {
                true => all.extend(taps[term..].iter().step_by(terms)),
                false => all.extend_from_slice(&taps[term * filters..][..filters]),
            }
        }
    }
    all.into()
}
