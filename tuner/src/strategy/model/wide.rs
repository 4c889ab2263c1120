//! A space with too many knobs for the process to see them all, or for each to be varied in turn.
//! Screening picks those that it sees, and makes its candidates.

use kerntune_space::Space;
use kerntune_space::internal::Points;
use rand::RngExt;
use rand::seq::{IndexedRandom, SliceRandom};
use rand_chacha::ChaCha8Rng;

use super::features::Point;
use super::screen::{BINS, Binned, Screen};

/// The most trials that are screened. The first, which are the most varied, keep half of the room.
const MOST_TRIALS: usize = 512;
/// The candidates that are made from each draw of the effects.
const PER_DRAW: usize = 8;
/// The most active knobs that a candidate moves at random.
const MOST_MOVES: u32 = 16;
/// The most changes that are tried one by one, where all together break a condition.
const MOST_REPAIRS: usize = 24;

pub(super) struct Wide {
    space: Space,
    /// How many values each knob has.
    sizes: Vec<u32>,
    /// One for each objective and requirement.
    screens: Vec<Screen>,
}

fn bins(size: u32) -> u32 {
    if size as usize <= BINS { size } else { 4 }
}

fn bin(position: u32, size: u32) -> u32 {
    (u64::from(position) * u64::from(bins(size)) / u64::from(size)) as u32
}

fn half(bin: u32, size: u32) -> u32 {
    u32::from(2 * bin >= bins(size))
}

impl Wide {
    pub(super) fn new(space: &Space) -> Self {
        let sizes = space.knobs().iter().map(|knob| knob.values().len() as u32);
        Self {
            space: space.clone(),
            sizes: sizes.collect(),
            screens: Vec::new(),
        }
    }

    /// The knobs, the most relevant to any output first.
    pub(super) fn ranked(&self) -> Vec<usize> {
        let relevance = |knob: usize| {
            self.screens
                .iter()
                .map(|screen| screen.effects[knob].relevance)
                .sum::<f32>()
        };
        let mut knobs: Vec<usize> = (0..self.sizes.len()).collect();
        knobs.sort_by(|&a, &b| relevance(b).total_cmp(&relevance(a)));
        knobs
    }

    /// Screens the trials for so many `draws`, and makes candidates around `centre` from each.
    pub(super) fn candidates(
        &mut self,
        trials: &[&Point],
        outputs: &[Vec<f32>],
        centre: &[u32],
        draws: usize,
        rng: &mut ChaCha8Rng,
    ) -> Vec<Point> {
        let skipped = MOST_TRIALS / 2..trials.len().saturating_sub(MOST_TRIALS / 2);
        let kept: Vec<usize> = (0..trials.len())
            .filter(|trial| !skipped.contains(trial))
            .collect();
        let column = |(knob, &size): (usize, &u32)| {
            kept.iter()
                .map(|&trial| bin(trials[trial][knob], size) as u8)
                .collect()
        };
        let bins: Vec<Vec<u8>> = self.sizes.iter().enumerate().map(column).collect();
        let halves = |(bins, &size): (&Vec<u8>, &u32)| {
            bins.iter()
                .map(|&bin| half(bin.into(), size) as u8)
                .collect()
        };
        let binned = Binned {
            halves: bins.iter().zip(&self.sizes).map(halves).collect(),
            bins,
        };
        self.screens
            .resize_with(outputs.len(), || Screen::new(self.sizes.len()));
        // Stirring the knobs that seem idle is what shows whether they are. Leaving most of them
        // keeps the small gains that the centre has gathered.
        let stir = if trials.len().is_multiple_of(2) {
            1.0
        } else {
            0.2
        };
        let mut candidates = Vec::new();
        for draw in 0..draws.max(outputs.len()) {
            let output = draw % outputs.len();
            let scores: Vec<f32> = kept.iter().map(|&trial| outputs[output][trial]).collect();
            self.screens[output].sweep(&binned, &scores, rng);
            for _ in 0..PER_DRAW {
                let changes = self.changes(output, centre, stir, rng);
                candidates.push(self.changed(centre, changes, rng));
            }
        }
        candidates
    }

    /// Moves a few active knobs at random, and then some or all to their best bins in the present draw.
    fn changes(
        &self,
        output: usize,
        centre: &[u32],
        stir: f64,
        rng: &mut ChaCha8Rng,
    ) -> Vec<(usize, u32)> {
        let mut active: Vec<usize> = self.screens.iter().flat_map(Screen::active).collect();
        let mut point = centre.to_vec();
        for (knob, &size) in self.sizes.iter().enumerate() {
            if rng.random_bool(stir) && !active.contains(&knob) {
                point[knob] = rng.random_range(0..size);
            }
        }
        let moves = rng.random_range(0..=MOST_MOVES);
        for _ in 0..moves {
            if let Some(&knob) = active.choose(rng) {
                point[knob] = rng.random_range(0..self.sizes[knob]);
            }
        }
        active.shuffle(rng);
        // Two passes let the knobs of a pair settle.
        let settled = active.len() * [0, 1, 4, 4][rng.random_range(0..4_u32) as usize] / 2;
        for &knob in active.iter().cycle().take(settled) {
            let (size, best) = (self.sizes[knob], self.best_bin(output, knob, &point));
            while bin(point[knob], size) != best {
                point[knob] = rng.random_range(0..size);
            }
        }
        point
            .into_iter()
            .enumerate()
            .filter(|&(knob, position)| position != centre[knob])
            .collect()
    }

    /// With the other knobs as in `point`. Of equal bins, it is the one that the knob is in.
    fn best_bin(&self, output: usize, knob: usize, point: &[u32]) -> u32 {
        let (screen, size) = (&self.screens[output], self.sizes[knob]);
        let score = |own: u32| {
            let pairs = screen.pairs.iter().filter(|(pair, _)| pair.contains(&knob));
            let of_pairs = pairs.filter_map(|(&[a, b], effect)| {
                let (other, sizes) = (a + b - knob, &self.sizes);
                let theirs = half(bin(point[other], sizes[other]), sizes[other]);
                Some(effect.of_bins?[(half(own, size) ^ theirs) as usize])
            });
            of_pairs
                .chain(
                    screen.effects[knob]
                        .of_bins
                        .map(|effects| effects[own as usize]),
                )
                .sum::<f32>()
        };
        let all = (0..bins(size)).chain([bin(point[knob], size)]);
        all.max_by(|&a, &b| score(a).total_cmp(&score(b)))
            .unwrap_or(0)
    }

    fn changed(
        &self,
        centre: &[u32],
        mut changes: Vec<(usize, u32)>,
        rng: &mut ChaCha8Rng,
    ) -> Point {
        let (points, mut point) = (Points(&self.space), centre.to_vec());
        changes
            .iter()
            .for_each(|&(knob, position)| point[knob] = position);
        if !points.contains(&point) {
            point.copy_from_slice(centre);
            changes.shuffle(rng);
            for batch in changes.chunks(changes.len().div_ceil(MOST_REPAIRS).max(1)) {
                let before = point.clone();
                batch
                    .iter()
                    .for_each(|&(knob, position)| point[knob] = position);
                if !points.contains(&point) {
                    point = before;
                }
            }
        }
        point.into()
    }
}
