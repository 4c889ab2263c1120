//! A schedule as the numbers that the model sees.
//!
//! The distance between two schedules in one feature grows with `min(|a - b|, 1)`. So an ordered feature
//! runs from -0.5 to 0.5, and an unordered one gives each value an integer of its own.

use std::sync::Arc;

use kerntune_space::internal::Points;
use kerntune_space::{Knob, Schedule, Space, Value};

use super::area::Area;
use super::effort::MOST_FEATURES;

/// The position of each knob's value, which is far cheaper to hash and to keep than a schedule.
pub(super) type Point = Arc<[u32]>;

/// What a feature says of a schedule.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kind {
    /// A number's place among its knob's values, or a loop's place in an order.
    Place,
    /// Which value it is, for a knob that also has places.
    Identity,
    /// Which value it is, where nothing more is known.
    Word,
    /// Whether a number is a power of two.
    PowerOfTwo,
    /// How near the size of a block or a tile is to the middle of its range.
    Block,
    /// The same for the product of all sizes.
    Volume,
    /// How well the schedule did in a prior.
    Prior,
}

struct Column {
    knob: usize,
    kind: Kind,
    /// The feature for each of the knob's values.
    table: Vec<f32>,
}

pub(super) struct Features {
    space: Space,
    columns: Vec<Column>,
    areas: Vec<(Kind, Area)>,
}

impl Features {
    /// `sample` has some of the space's points.
    pub(super) fn new(space: &Space, sample: &[Vec<u32>]) -> Self {
        let mut columns = Vec::new();
        for (index, knob) in space.knobs().iter().enumerate() {
            for (kind, table) in tables(knob) {
                if table.iter().any(|feature| *feature != table[0]) {
                    columns.push(Column {
                        knob: index,
                        kind,
                        table,
                    });
                }
            }
        }
        let mut features = Features {
            space: space.clone(),
            columns,
            areas: Vec::new(),
        };
        if !features.is_wide() {
            let blocks = Area::of_blocks(space.knobs(), sample)
                .into_iter()
                .map(|area| (Kind::Block, area));
            let all = Area::of_all(space.knobs(), sample).map(|area| (Kind::Volume, area));
            features.areas = blocks.chain(all).collect();
        }
        features
    }

    pub(super) fn kinds(&self) -> impl Iterator<Item = Kind> {
        self.columns
            .iter()
            .map(|column| column.kind)
            .chain(self.areas.iter().map(|(kind, _)| *kind))
    }

    /// Whether there are too many knobs to model them all.
    pub(super) fn is_wide(&self) -> bool {
        self.columns.len() > 64
            || self.columns.chunk_by(|a, b| a.knob == b.knob).count() > MOST_FEATURES
    }

    /// The places of the features of these knobs, in their order.
    pub(super) fn of_knobs(&self, knobs: &[usize]) -> impl Iterator<Item = usize> {
        let first = |knob: usize| self.columns.partition_point(|column| column.knob < knob);
        knobs
            .iter()
            .flat_map(move |&knob| first(knob)..first(knob + 1))
    }

    pub(super) fn space(&self) -> &Space {
        &self.space
    }

    /// The schedule must be as the space writes it.
    pub(super) fn point(&self, schedule: &Schedule) -> Point {
        let position = |(knob, (_, value)): (&Knob, _)| knob.position(value).unwrap_or(0) as u32;
        self.space
            .knobs()
            .iter()
            .zip(schedule.iter())
            .map(position)
            .collect()
    }

    pub(super) fn schedule(&self, point: &[u32]) -> Schedule {
        Points(&self.space).schedule(point)
    }

    pub(super) fn of(&self, point: &[u32]) -> Vec<f32> {
        self.columns
            .iter()
            .map(|column| column.table[point[column.knob] as usize])
            .chain(self.areas.iter().map(|(_, area)| area.moderation(point)))
            .collect()
    }
}

fn tables(knob: &Knob) -> Vec<(Kind, Vec<f32>)> {
    let values = knob.values();
    if values.len() <= 2 {
        return vec![(Kind::Place, places(&(0..values.len()).collect::<Vec<_>>()))];
    }
    let mut tables = vec![(
        Kind::Identity,
        (0..values.len()).map(|id| id as f32).collect(),
    )];
    let numbers: Vec<&Value> = values
        .iter()
        .filter(|value| value.as_float().is_some())
        .collect();
    // A word among numbers, such as `auto`, stands past the greatest.
    if numbers.len() > 1 && numbers.len() + 1 >= values.len() {
        tables.push((Kind::Place, places(values)));
        if numbers
            .iter()
            .all(|number| number.as_int().is_some_and(|int| int > 0))
        {
            let is_power = |value: &Value| value.as_int().is_some_and(|int| int.count_ones() == 1);
            tables.push((
                Kind::PowerOfTwo,
                places(&values.iter().map(is_power).collect::<Vec<_>>()),
            ));
        }
    } else if let Some(parts) = factors(values).or_else(|| loop_places(values)) {
        let column = |part: usize| parts.iter().map(|value| value[part]).collect::<Vec<_>>();
        tables.extend((0..parts[0].len()).map(|part| (Kind::Place, places(&column(part)))));
    } else {
        tables[0].0 = Kind::Word;
    }
    tables
}

/// Spreads the distinct items evenly, in order.
fn places<T: Ord>(items: &[T]) -> Vec<f32> {
    let mut distinct: Vec<&T> = items.iter().collect();
    distinct.sort();
    distinct.dedup();
    let last = (distinct.len() - 1).max(1) as f32;
    items
        .iter()
        .map(|item| distinct.partition_point(|other| *other < item) as f32 / last - 0.5)
        .collect()
}

/// The factors of each value, where all are splits such as `4x8` of one length.
fn factors(values: &[Value]) -> Option<Vec<Vec<usize>>> {
    let all: Vec<Vec<usize>> = values.iter().map(Value::factors).collect::<Option<_>>()?;
    all.iter()
        .all(|factors| factors.len() == all[0].len())
        .then_some(all)
}

/// Where each loop stands in each value, where all are orders of the same letters.
fn loop_places(values: &[Value]) -> Option<Vec<Vec<usize>>> {
    let letters = values[0].as_str()?;
    let places = |value: &Value| {
        let order = value
            .as_str()
            .filter(|order| order.len() == letters.len())?;
        letters.chars().map(|letter| order.find(letter)).collect()
    };
    values.iter().map(places).collect()
}
