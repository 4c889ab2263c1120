//! What a CPU and a GPU each provide.

use kerntune_kernels::internal::Trial;
use kerntune_space::{Schedule, Workload};
use kerntune_tuner::Failure;

/// A device that holds the tensors of a trial.
pub(crate) trait Device {
    /// Makes ready a schedule from the space of the shape that the trial has turned to.
    fn plan(&self, trial: &Trial, schedule: &Schedule) -> Result<Box<dyn Planned>, Failure>;

    /// How many plans for this workload may be kept, for the memory that they hold.
    fn most_plans(&self, workload: &Workload) -> usize;
}

/// One schedule for one shape of a trial, which must have turned to that shape.
pub(crate) trait Planned {
    /// Holds its result against the reference.
    fn check(&self, trial: &mut Trial) -> Result<(), Failure>;

    /// Takes one sample, in microseconds.
    fn time(&mut self, trial: &mut Trial) -> Result<f64, Failure>;
}
