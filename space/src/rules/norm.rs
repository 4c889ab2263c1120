//! Softmax, layer norm and RMS norm: each works on the last axis, one row at a time.

use super::reader::Reader;
use super::rule::{Rule, default_threads, require_f32, thread_counts};
use crate::operator::{ConstantSpecs, Operator};
use crate::workload::keys::{Keys, Role};
use crate::{Dtype, Knob, Residual, Schedule, Space, Target, TensorSpec, WorkloadError};

const EPSILON: f32 = 1e-5;
/// The values of the knob `rows`.
const ROWS: [usize; 3] = [1, 4, MOST_ROWS];
/// The most rows that go through a pass together.
pub const MOST_ROWS: usize = 16;

pub(crate) const RULES: &[Rule<Norm>] = &[
    Rule {
        name: "nn:softmax",
        version: 1,
        keys: &["shape", "dtype", "residual"],
        read: |keys| read(keys, Kind::Softmax),
    },
    LAYER_NORM,
    Rule {
        name: "nn:rms_norm",
        read: |keys| read(keys, Kind::Rms),
        ..LAYER_NORM
    },
];

const LAYER_NORM: Rule<Norm> = Rule {
    name: "nn:layer_norm",
    version: 1,
    keys: &["shape", "dtype", "residual", "epsilon"],
    read: |keys| read(keys, Kind::Layer),
};

/// What a row is divided by.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// The sum of its exponentials.
    Softmax,
    /// Its standard deviation, once its mean is taken off.
    Layer,
    /// The root of its mean square.
    Rms,
}

/// Normalises each row of a tensor, or of the sum of two.
#[derive(Clone, Debug, PartialEq)]
pub struct Norm {
    /// Which of the three it is.
    pub kind: Kind,
    /// The rows lie along its last axis.
    pub shape: Vec<usize>,
    /// Whether a second input is added first.
    pub has_residual: bool,
    /// Added under the root.
    pub epsilon: f32,
}

fn read(keys: &mut Keys<'_>, kind: Kind) -> Result<Norm, WorkloadError> {
    require_f32(keys)?;
    let shape = keys.shape()?;
    let residual = keys.choice("residual", &[Residual::None, Residual::Before], Role::Size)?;
    let epsilon = keys.neutral_number("epsilon", EPSILON)?;
    if epsilon < 0.0 {
        return Err(keys.refuse("epsilon", "it can't be negative"));
    }
    Ok(Norm {
        kind,
        shape,
        has_residual: residual == Residual::Before,
        epsilon,
    })
}

impl Norm {
    /// The elements of a row.
    pub fn row_len(&self) -> usize {
        self.input().row_len()
    }

    /// How many rows there are.
    pub fn rows(&self) -> usize {
        self.input().len() / self.row_len()
    }
}

impl Operator for Norm {
    fn input(&self) -> TensorSpec {
        TensorSpec::new(self.shape.clone(), Dtype::F32)
    }

    fn extra_inputs(&self) -> Vec<(&'static str, TensorSpec)> {
        Vec::from_iter(self.has_residual.then(|| ("residual", self.input())))
    }

    fn output(&self) -> TensorSpec {
        self.input()
    }

    fn constants(&self) -> ConstantSpecs {
        let row =
            (self.kind != Kind::Softmax).then(|| TensorSpec::new(vec![self.row_len()], Dtype::F32));
        ConstantSpecs {
            weights: row.clone(),
            bias: row,
            scales: None,
            zero_points: None,
        }
    }

    fn operations(&self) -> f64 {
        let each = match self.kind {
            Kind::Softmax | Kind::Rms => 5,
            Kind::Layer => 7,
        };
        (each + usize::from(self.has_residual)) as f64 * self.input().len() as f64
    }

    fn space(&self, target: &Target, is_range: bool) -> Space {
        let rows = ROWS
            .into_iter()
            .filter(|&rows| rows == 1 || is_range || rows < 4 * self.rows());
        // The rows of a pass should stay in the first cache.
        let default_rows = rows
            .clone()
            .rfind(|rows| rows * self.row_len() <= 2048)
            .unwrap_or(1);
        let vectors = self.row_len() / target.isa().lanes();
        let mut default = Schedule::default()
            .with("rows", default_rows)
            .with("unroll", if vectors < 4 && !is_range { 1 } else { 4 });
        let mut space = Space::builder()
            .knob(Knob::new("rows", rows))
            .knob(Knob::new("unroll", [1, 2, 4]));
        if target.threads() > 1 {
            space = space.knob(Knob::new("threads", thread_counts(target)));
            default = default.with(
                "threads",
                default_threads(target, 6.0 * (self.rows() * (vectors + 8)) as f64),
            );
        }
        space
            .default_schedule(default)
            .build()
            .expect("the default is valid")
    }
}

/// The knobs of a [`Norm`].
#[derive(Clone, Copy, Debug)]
pub struct NormSchedule {
    /// The rows that go through each pass together, so that one's sums are folded while the next is read.
    pub rows: usize,
    /// The vectors of a row that are in flight.
    pub unroll: usize,
    /// How many threads share the rows.
    pub threads: usize,
}

impl NormSchedule {
    /// Reads a schedule from a norm's space.
    pub fn of(schedule: &Schedule) -> Self {
        Reader::all(schedule, |knobs| Self {
            rows: knobs.size("rows"),
            unroll: knobs.size("unroll"),
            threads: knobs.threads(),
        })
    }
}
