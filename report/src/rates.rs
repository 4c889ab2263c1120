//! How fast a winner moves bytes and computes, beside what the machine can do.

use kerntune_measure::MeasureError;
use kerntune_measure::internal::{bandwidths, peak_gflops};
use kerntune_space::internal::WorkloadDetails;
use kerntune_space::internal::op::Op;
use kerntune_tuner::internal::{History, TaskHistory};

/// A winner's rate, and the machine's where that could be measured.
#[derive(Clone, Copy)]
pub(crate) struct Rate {
    own: f64,
    limit: Option<f64>,
    unit: &'static str,
}

impl Rate {
    pub(crate) fn share(self) -> Option<f64> {
        Some(self.own / self.limit?)
    }

    /// Such as `12.5 GB/s`.
    pub(crate) fn own(self) -> String {
        format!("{:.1} {}", self.own, self.unit)
    }

    /// Such as `12.5 of 20.1 GB/s`.
    pub(crate) fn against_limit(self) -> Option<String> {
        Some(format!(
            "{:.1} of {:.1} {}",
            self.own, self.limit?, self.unit
        ))
    }
}

/// Only a built-in workload of one shape has rates.
#[derive(Clone, Copy, Default)]
pub(crate) struct Rates {
    pub(crate) bandwidth: Option<Rate>,
    /// Only a dense layer has it. The other rules wait for memory.
    pub(crate) arithmetic: Option<Rate>,
}

impl Rates {
    pub(crate) fn of_each(history: &History) -> Result<Vec<Self>, MeasureError> {
        let has_dense = history.tasks.iter().any(is_dense);
        let peak = has_dense.then(|| peak_gflops(&history.target)).flatten();
        let tasks = history.tasks.iter().zip(bandwidths(history)?);
        let rates = tasks.map(|(task, bandwidth)| Self::of(task, bandwidth, peak));
        Ok(rates.map(Option::unwrap_or_default).collect())
    }

    fn of(task: &TaskHistory, bandwidth: Option<f64>, peak: Option<f64>) -> Option<Self> {
        let cost = task.workload.cost().filter(|_| !task.workload.is_range())?;
        let nanos = 1e3 * task.record.as_ref()?.time_us()?.value();
        let rate = |work: f64, limit, unit| Rate {
            own: work / nanos,
            limit,
            unit,
        };
        Some(Self {
            bandwidth: Some(rate(cost.bytes, bandwidth, "GB/s")),
            arithmetic: is_dense(task).then(|| match task.workload.op() {
                // The peak is that of floats.
                Some(Op::Quantised(_)) => rate(cost.operations, None, "Gop/s"),
                _ => rate(cost.operations, peak, "GFLOP/s"),
            }),
        })
    }

    /// The one that a row shows.
    pub(crate) fn foremost(self) -> Option<Rate> {
        self.arithmetic.or(self.bandwidth)
    }
}

fn is_dense(task: &TaskHistory) -> bool {
    matches!(
        task.workload.rule(),
        "nn:conv" | "nn:matmul" | "nn:attention"
    )
}
