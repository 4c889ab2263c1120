//! The schedules that a set of knobs and conditions allows.

mod builder;
mod diagram;
mod export;
mod nearest;
mod sample;
mod walk;

use std::fmt;
use std::sync::{Arc, OnceLock};

use rand::rngs::Xoshiro256PlusPlus;
use rand::{Rng, SeedableRng};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use crate::condition::Circuit;
use crate::hint::hint;
use crate::knob::{Knob, Value};
use crate::schedule::{Schedule, ScheduleError};
pub use builder::{SpaceBuilder, SpaceError};
use diagram::Diagram;
use walk::Walk;

/// A schedule as the position of each knob's value.
type Point = Vec<u32>;

/// Every schedule that some knobs allow under some conditions. It is never empty, never holds the
/// whole product of its knobs, and is cheap to clone.
///
/// ```
/// use kerntune_space::{Knob, Space};
///
/// let space = Space::builder()
///     .knob(Knob::powers_of_two("tile", 8..=64))
///     .knob(Knob::new("unroll", 1..=8))
///     .constant("n", 48)
///     .condition("tile % unroll == 0 and tile <= n")
///     .build()?;
/// assert_eq!(space.count(), 12);
/// assert_eq!(space.default_schedule().to_string(), "tile=8 unroll=1");
/// # Ok::<(), kerntune_space::SpaceError>(())
/// ```
#[derive(Clone)]
pub struct Space(Arc<Parts>);

struct Parts {
    definition: SpaceBuilder,
    names: Arc<Vec<String>>,
    circuit: Circuit,
    /// The valid points in order, where the definition lists them.
    listed: Option<Vec<Point>>,
    default: Schedule,
    default_point: Point,
    diagram: OnceLock<Option<Diagram>>,
}

impl Space {
    /// Starts a space with no knobs.
    pub fn builder() -> SpaceBuilder {
        SpaceBuilder::default()
    }

    /// The same knobs and conditions for another shape: these constants are added or changed.
    pub fn with_constants(
        &self,
        constants: impl IntoIterator<Item = (impl AsRef<str>, impl Into<Value>)>,
    ) -> Result<Space, SpaceError> {
        let bind = |builder: SpaceBuilder, (name, value): (_, _)| {
            builder.constant(AsRef::as_ref(&name), value)
        };
        constants
            .into_iter()
            .fold(self.0.definition.clone(), bind)
            .build()
    }

    /// The knobs, in the order in which schedules name them.
    pub fn knobs(&self) -> &[Knob] {
        self.0.knobs()
    }

    /// The conditions, as they were written.
    pub fn conditions(&self) -> &[String] {
        &self.0.definition.conditions
    }

    /// The schedule to use without tuning.
    pub fn default_schedule(&self) -> &Schedule {
        &self.0.default
    }

    /// The exact number of schedules. Where [`quick_count`](Self::quick_count) has none, this can
    /// take very long. A number too large to hold is `u128::MAX`.
    pub fn count(&self) -> u128 {
        self.quick_count()
            .unwrap_or_else(|| diagram::count(&self.0))
    }

    /// The exact number of schedules, if a fraction of a second finds it. It does unless the
    /// conditions have hundreds of thousands of distinct partial results, or the count overflows.
    pub fn quick_count(&self) -> Option<u128> {
        match &self.0.listed {
            Some(listed) => Some(listed.len() as u128),
            None => self.0.diagram().map(Diagram::count),
        }
    }

    /// Every schedule, with the last knob changing fastest.
    pub fn iter(&self) -> impl Iterator<Item = Schedule> + '_ {
        self.0.points().map(|point| self.0.schedule(&point))
    }

    /// `n` distinct schedules drawn uniformly, in random order, or all of them if there are fewer.
    ///
    /// A space with no [`quick_count`](Self::quick_count), in which under one raw point in ten
    /// million is valid, may give fewer than it has.
    pub fn sample(&self, n: usize, seed: u64) -> Vec<Schedule> {
        self.sample_with(n, &mut Xoshiro256PlusPlus::seed_from_u64(seed))
    }

    /// [`sample`](Self::sample) from the caller's generator.
    #[doc(hidden)]
    pub fn sample_with(&self, n: usize, rng: &mut (impl Rng + ?Sized)) -> Vec<Schedule> {
        self.0
            .sample(n, rng)
            .iter()
            .map(|point| self.0.schedule(point))
            .collect()
    }

    /// The valid schedules that differ from this one in one knob: by the next valid number up or
    /// down, or by any other word.
    #[doc(hidden)]
    pub fn neighbours(&self, schedule: &Schedule) -> Vec<Schedule> {
        let around = self
            .0
            .point(schedule)
            .map(|centre| self.0.neighbours(&centre));
        around
            .iter()
            .flatten()
            .map(|point| self.0.schedule(point))
            .collect()
    }

    /// The schedule as this space writes it, or why it is not in the space. The knobs may come in
    /// any order, and those left out take the default's values.
    pub fn validate(&self, schedule: &Schedule) -> Result<Schedule, ScheduleError> {
        let point = self.0.point(schedule)?;
        self.0.check(&point)?;
        Ok(self.0.schedule(&point))
    }

    /// The valid schedule closest to one from another space: with few knobs changed, and by small
    /// ratios.
    pub fn nearest(&self, schedule: &Schedule) -> Schedule {
        self.validate(schedule)
            .unwrap_or_else(|_| self.0.schedule(&self.0.nearest(schedule)))
    }
}

impl Parts {
    fn knobs(&self) -> &[Knob] {
        &self.definition.knobs
    }

    fn size(&self, knob: usize) -> u32 {
        self.knobs()[knob].values().len() as u32
    }

    fn diagram(&self) -> Option<&Diagram> {
        self.diagram.get_or_init(|| Diagram::new(self)).as_ref()
    }

    fn points(&self) -> Box<dyn Iterator<Item = Point> + '_> {
        match (&self.listed, self.knobs().len()) {
            (Some(listed), _) => Box::new(listed.iter().cloned()),
            (None, 0) => Box::new(std::iter::once(Point::new())),
            (None, knobs) => Box::new(Walk::new(self, vec![0; knobs])),
        }
    }

    fn schedule(&self, point: &[u32]) -> Schedule {
        let value = |(knob, &position): (&Knob, &u32)| knob.values()[position as usize].clone();
        let values = self.knobs().iter().zip(point).map(value).collect();
        Schedule {
            values,
            names: Arc::clone(&self.names),
        }
    }

    fn point(&self, schedule: &Schedule) -> Result<Point, ScheduleError> {
        let knobs = self.knobs();
        let mut point = self.default_point.clone();
        for (name, value) in schedule.iter() {
            let index = (knobs.iter().position(|knob| knob.name() == name))
                .or_else(|| {
                    knobs
                        .iter()
                        .position(|knob| knob.name().eq_ignore_ascii_case(name))
                })
                .ok_or_else(|| ScheduleError::UnknownKnob {
                    knob: name.into(),
                    hint: hint(name, &knobs.iter().map(Knob::name).collect::<Vec<_>>()),
                })?;
            let position =
                knobs[index]
                    .position(value)
                    .ok_or_else(|| ScheduleError::UnknownValue {
                        knob: name.into(),
                        value: value.clone(),
                        allowed: knobs[index].summary(),
                    })?;
            point[index] = position as u32;
        }
        Ok(point)
    }

    fn is_listed(&self, point: &Point) -> bool {
        self.listed
            .as_ref()
            .is_none_or(|listed| listed.binary_search(point).is_ok())
    }

    fn is_valid(&self, point: &Point) -> bool {
        self.circuit.broken(point).is_none() && self.is_listed(point)
    }

    fn check(&self, point: &Point) -> Result<(), ScheduleError> {
        match self.circuit.broken(point) {
            Some(condition) => Err(ScheduleError::Condition {
                schedule: self.schedule(point),
                condition: self.definition.conditions[condition].clone(),
            }),
            None if self.is_listed(point) => Ok(()),
            None => Err(ScheduleError::Unlisted(self.schedule(point))),
        }
    }
}

/// Spaces are equal when their definitions are.
impl PartialEq for Space {
    fn eq(&self, other: &Self) -> bool {
        self.0.definition == other.0.definition
    }
}

impl Eq for Space {}

impl fmt::Debug for Space {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Space").field(&self.0.definition).finish()
    }
}

impl Serialize for Space {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.0.definition.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Space {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        SpaceBuilder::deserialize(deserializer)?
            .build()
            .map_err(de::Error::custom)
    }
}
