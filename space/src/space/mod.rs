//! The schedules that a set of knobs and conditions allows.

mod builder;
mod diagram;
mod error;
mod export;
mod nearest;
mod parts;
mod points;
mod sample;
mod walk;

use std::fmt;
use std::panic::RefUnwindSafe;
use std::sync::Arc;

use rand::SeedableRng;
use rand::rngs::Xoshiro256PlusPlus;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use crate::knob::{Knob, Value};
use crate::schedule::{Schedule, ScheduleError};
pub use builder::SpaceBuilder;
pub use error::SpaceError;
pub use export::{conditions_in_c, intended_default};
use parts::Parts;
pub use points::Points;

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
pub struct Space(Arc<Parts>, Option<Arc<IsSuperseded>>);

/// Tells the schedules of a slower path that a built-in space no longer lists.
type IsSuperseded = dyn Fn(&Schedule) -> bool + Send + Sync + RefUnwindSafe;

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
        self.quick_count().unwrap_or_else(|| self.0.slow_count())
    }

    /// The exact number of schedules, if a fraction of a second finds it. It does unless the
    /// conditions have hundreds of thousands of distinct partial results, or the count overflows.
    pub fn quick_count(&self) -> Option<u128> {
        match &self.0.listed {
            Some(listed) => Some(listed.len() as u128),
            None => self.0.quick_count(),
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
        let points = self
            .0
            .sample(n, &mut Xoshiro256PlusPlus::seed_from_u64(seed));
        points.iter().map(|point| self.0.schedule(point)).collect()
    }

    /// The schedule as this space writes it, or why it is not in the space. The knobs may come in
    /// any order, and those left out take the default's values.
    ///
    /// Where a faster kernel has taken the place of a stored built-in schedule's, this gives the default.
    pub fn validate(&self, schedule: &Schedule) -> Result<Schedule, ScheduleError> {
        let point = self.0.point(schedule);
        match point.and_then(|point| self.0.check(&point).map(|()| point)) {
            Ok(point) => Ok(self.0.schedule(&point)),
            Err(_) if self.1.as_ref().is_some_and(|is| is(schedule)) => Ok(self.0.default.clone()),
            Err(error) => Err(error),
        }
    }

    /// The same space, whose default stands in for these schedules.
    pub(crate) fn superseding(self, schedules: Arc<IsSuperseded>) -> Self {
        Self(self.0, Some(schedules))
    }

    /// The valid schedule closest to one from another space: with few knobs changed, and by small
    /// ratios.
    pub fn nearest(&self, schedule: &Schedule) -> Schedule {
        // A neighbour's schedule is fitted, even if it looks like a superseded one.
        Self(Arc::clone(&self.0), None)
            .validate(schedule)
            .unwrap_or_else(|_| self.0.schedule(&self.0.nearest(schedule)))
    }
}

impl SpaceBuilder {
    /// Checks the knobs and conditions, and finds the default. It lists nothing.
    pub fn build(self) -> Result<Space, SpaceError> {
        let mut parts = Parts::new(self)?;
        let wanted = parts
            .point(&parts.definition.default)
            .map_err(SpaceError::Schedule)?;
        parts.default_point = parts.first_valid(wanted)?;
        parts.default = parts.schedule(&parts.default_point);
        Ok(Space(Arc::new(parts), None))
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
