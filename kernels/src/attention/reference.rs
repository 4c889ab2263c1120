//! Attention as its definition says, one query at a time, in `f64`.

use std::ops::Range;

use kerntune_space::internal::rules::attention::{Attention, Zero};

use crate::norm::reference::{floats, softmax};
use crate::reference::{Expected, Operands, Reference, TOLERANCE};

/// A workload of more terms than this in all is sampled, at about so many terms.
const CHECKED_TERMS: usize = 1 << 21;

impl Reference for Attention {
    fn expect(&self, operands: &Operands<'_>, range: Range<usize>, to: &mut Vec<Expected>) {
        let len = self.value_len;
        for head in range.start / len..range.end.div_ceil(len) {
            let wanted =
                range.start.max(head * len) - head * len..(range.end - head * len).min(len);
            to.extend_from_slice(&one_head(self, operands, head)[wanted]);
        }
    }

    /// Whole heads of single queries: the first and the last, and others spread evenly.
    fn sample(&self) -> Option<Vec<Range<usize>>> {
        const GOLDEN_RATIO: f64 = 0.618_033_988_749_895;
        let all = self.batch * self.queries * self.heads;
        let count = (CHECKED_TERMS / (self.keys * (self.head_len + self.value_len))).max(32);
        let spread = (1..=count).map(|i| ((i as f64 * GOLDEN_RATIO).fract() * all as f64) as usize);
        let heads = [0, self.heads - 1, all - self.heads, all - 1]
            .into_iter()
            .chain(spread);
        (all > count).then(|| {
            heads
                .map(|head| head * self.value_len..(head + 1) * self.value_len)
                .collect()
        })
    }
}

/// The outputs of one head of one query, by its place among all of them.
fn one_head(op: &Attention, operands: &Operands<'_>, place: usize) -> Vec<Expected> {
    let (sequence, query, head) = (
        place / op.heads / op.queries,
        place / op.heads % op.queries,
        place % op.heads,
    );
    let element = |tensor: usize, at: usize| f64::from(floats(operands.inputs[tensor])[at]);
    let of_key =
        |key: usize| (sequence * op.keys + key) * op.kv_heads + head * op.kv_heads / op.heads;
    let seen = if op.causal {
        op.keys.min(query + 1)
    } else {
        op.keys
    };
    let (mut scores, mut largest_magnitude) = (Vec::new(), 0f64);
    for key in 0..seen {
        let terms = (0..op.head_len).map(|i| {
            f64::from(op.scale)
                * element(0, place * op.head_len + i)
                * element(1, of_key(key) * op.head_len + i)
        });
        let mask = op.mask.map_or(0.0, |[by_sequence, by_head, by_query]| {
            let (heads, queries) = (
                if by_head { op.heads } else { 1 },
                if by_query { op.queries } else { 1 },
            );
            let row = (sequence * usize::from(by_sequence) * heads + head % heads) * queries
                + query % queries;
            element(3, row * op.keys + key)
        });
        // A score is an `f32`, so the least float as a mask swallows it.
        scores.push(f64::from((terms.clone().sum::<f64>() + mask) as f32));
        largest_magnitude = largest_magnitude.max(terms.map(f64::abs).sum());
    }
    let mut weights = softmax(&scores);
    let is_masked = scores.iter().all(|&score| score <= f32::MIN.into());
    if op.zero == Zero::Masked && is_masked || op.zero == Zero::Nan && weights[0].is_nan() {
        weights.fill(0.0);
    }
    let expected = |i: usize| {
        let terms = weights
            .iter()
            .enumerate()
            .map(|(key, weight)| weight * element(2, of_key(key) * op.value_len + i));
        Expected {
            value: terms.clone().sum(),
            slack: TOLERANCE * (3.0 + 2.0 * largest_magnitude) * terms.map(f64::abs).sum::<f64>()
                + 1e-30,
        }
    };
    (0..op.value_len).map(expected).collect()
}
