//! The matrices of Winograd's algorithm, by Toom and Cook's construction.
//!
//! With `n` points, the outputs are Aᵀ[(G g) ⊙ (Bᵀ d)] for the taps `g` and the inputs `d`. The points
//! are the first `n - 1` of [`POINTS`], and infinity.

use kerntune_space::internal::rules::dense::{MOST_POINTS, Winograd};

/// Zero, and then pairs of opposite signs, whose rows share half of their work.
pub(super) const POINTS: [f32; 7] = [0.0, 1.0, -1.0, 2.0, -2.0, 0.5, -0.5];

/// The coefficients, the lowest first, of the product of x − p over the finite points outside `skipped`.
/// With one point skipped it is that point's row of Bᵀ, and with none that of infinity.
pub(super) const fn polynomial(n: usize, skipped: std::ops::Range<usize>) -> [f32; MOST_POINTS] {
    let mut product = [0.0; MOST_POINTS];
    product[0] = 1.0;
    let mut point = 0;
    while point < n - 1 {
        if point < skipped.start || point >= skipped.end {
            let mut power = MOST_POINTS - 1;
            while power > 0 {
                product[power] = product[power - 1] - POINTS[point] * product[power];
                power -= 1;
            }
            product[0] *= -POINTS[point];
        }
        point += 1;
    }
    product
}

/// The powers of each finite point, which are its column of Aᵀ.
pub(super) const POWERS: [[f32; MOST_POINTS]; POINTS.len()] = {
    let mut powers = [[1.0; MOST_POINTS]; POINTS.len()];
    let mut at = 0;
    while at < POINTS.len() * MOST_POINTS {
        let (point, power) = (at / MOST_POINTS, at % MOST_POINTS);
        if power > 0 {
            powers[point][power] = powers[point][power - 1] * POINTS[point];
        }
        at += 1;
    }
    powers
};

/// G: for each position along an axis, a factor for each tap.
pub(super) fn for_weights(winograd: Winograd) -> Vec<Vec<f32>> {
    if winograd.stride == 1 {
        return for_taps(winograd.points(), winograd.kernel);
    }
    let outer = for_taps(winograd.outputs + 1, 2)
        .into_iter()
        .map(|row| vec![row[0], 0.0, row[1]]);
    outer
        .chain(vec![vec![0.0, 1.0, 0.0]; winograd.outputs])
        .collect()
}

fn for_taps(n: usize, kernel: usize) -> Vec<Vec<f32>> {
    let finite = &POINTS[..n - 1];
    let rows = finite.iter().zip(POWERS).map(|(&point, powers)| {
        let others = finite.iter().filter(|&&other| other != point);
        let divisor: f32 = others.map(|other| point - other).product();
        powers[..kernel]
            .iter()
            .map(|power| power / divisor)
            .collect()
    });
    let infinity = (0..kernel)
        .map(|tap| f32::from(tap == kernel - 1))
        .collect();
    rows.chain([infinity]).collect()
}
