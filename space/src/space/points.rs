//! A space as its search sees it.

use rand::Rng;

use super::Space;
use crate::schedule::Schedule;

/// The schedules of a space as points, which hold the position of each knob's value. A point is
/// far cheaper than a schedule to change, to hash and to keep.
#[derive(Clone, Copy, Debug)]
pub struct Points<'a>(pub &'a Space);

impl Points<'_> {
    /// The point of a schedule, if the knobs have its values. It may break a condition.
    pub fn of(self, schedule: &Schedule) -> Option<Vec<u32>> {
        self.0.0.point(schedule).ok()
    }

    /// The schedule of a point.
    pub fn schedule(self, point: &[u32]) -> Schedule {
        self.0.0.schedule(point)
    }

    /// Whether a point is in the space.
    pub fn contains(self, point: &[u32]) -> bool {
        self.0.0.is_valid(point)
    }

    /// [`Space::sample`], from the caller's generator.
    pub fn sample(self, n: usize, rng: &mut (impl Rng + ?Sized)) -> Vec<Vec<u32>> {
        self.0.0.sample(n, rng)
    }

    /// The valid changes of one knob, each as the knob and its new position: to the next valid
    /// number up or down, or to any other word of a short list.
    pub fn moves(self, centre: &[u32]) -> Vec<(usize, u32)> {
        self.0.0.moves(centre)
    }
}
