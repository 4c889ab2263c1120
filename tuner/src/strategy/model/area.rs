//! Products of sizes. What a schedule asks of the hardware often depends on one of these, such as
//! the threads of a block, and hardly on its factors alone.

use std::collections::BTreeMap;

use kerntune_space::Knob;

/// A product of knobs, over the range that valid schedules give it.
pub(super) struct Area {
    /// Each knob, and the logarithm of each of its values.
    factors: Vec<(usize, Vec<f32>)>,
    least: f32,
    most: f32,
}

/// A knob of more than two values, all of them whole numbers above zero.
fn logarithms(knob: &Knob) -> Option<Vec<f32>> {
    let sizes = knob
        .values()
        .iter()
        .map(|value| value.as_int().filter(|size| *size > 0));
    let logarithms = sizes.map(|size| Some(libm::logf(size? as f32)));
    logarithms
        .collect::<Option<Vec<_>>>()
        .filter(|all| all.len() > 2)
}

/// What the name of an extent along x, y or z shares with the others, as `block_` of `block_x`.
fn stem(name: &str) -> Option<&str> {
    let stem = name.strip_suffix(['x', 'y', 'z', 'X', 'Y', 'Z'])?;
    (!stem.is_empty()).then_some(stem)
}

impl Area {
    /// One for each block or tile that has a knob for each of its axes.
    pub(super) fn of_blocks(knobs: &[Knob], sample: &[Vec<u32>]) -> Vec<Self> {
        let mut blocks = BTreeMap::<&str, Vec<usize>>::new();
        for (index, knob) in knobs.iter().enumerate() {
            stem(knob.name())
                .into_iter()
                .for_each(|stem| blocks.entry(stem).or_default().push(index));
        }
        let areas = blocks
            .into_values()
            .map(|axes| Self::new(knobs, axes, sample));
        areas.flatten().collect()
    }

    /// That of all the sizes together.
    pub(super) fn of_all(knobs: &[Knob], sample: &[Vec<u32>]) -> Option<Self> {
        Self::new(knobs, (0..knobs.len()).collect(), sample)
    }

    fn new(knobs: &[Knob], among: Vec<usize>, sample: &[Vec<u32>]) -> Option<Self> {
        let factors = among
            .into_iter()
            .filter_map(|index| Some((index, logarithms(&knobs[index])?)));
        let mut area = Self {
            factors: factors.collect(),
            least: f32::MAX,
            most: f32::MIN,
        };
        for point in sample {
            let logarithm = area.logarithm(point);
            (area.least, area.most) = (area.least.min(logarithm), area.most.max(logarithm));
        }
        (area.factors.len() > 1 && area.most - area.least > 1.0).then_some(area)
    }

    fn logarithm(&self, point: &[u32]) -> f32 {
        self.factors
            .iter()
            .map(|(knob, table)| table[point[*knob] as usize])
            .sum()
    }

    /// From 0.5 in the middle of its range to -0.5 at either end.
    pub(super) fn moderation(&self, point: &[u32]) -> f32 {
        let off = (2.0 * self.logarithm(point) - self.least - self.most) / (self.most - self.least);
        0.5 - (off * off).min(1.0)
    }
}
