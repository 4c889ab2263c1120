//! How much the model may think.

/// Full effort takes a few milliseconds a proposal, which a shorter trial would feel.
const FULL_FROM_US: f64 = 20_000.0;
/// With more features than this, the model holds less, so that a proposal takes no longer.
pub(super) const MOST_FEATURES: usize = 36;

#[derive(Clone, Copy)]
pub(super) struct Effort {
    pub(super) candidates: usize,
    /// The most trials that the process holds.
    pub(super) trials: usize,
    /// The most trials that its covariance is fitted to.
    pub(super) fitted: usize,
    pub(super) fit_steps: usize,
    /// The covariance is fitted again when the trials have grown by one part in this many.
    pub(super) refits: usize,
    /// How often the effects of a wide space's knobs are drawn for a proposal.
    pub(super) draws: usize,
}

impl Effort {
    const FULL: Self = Effort {
        candidates: 4096,
        trials: 320,
        fitted: 160,
        fit_steps: 6,
        refits: 6,
        draws: 8,
    };
    const LIGHT: Self = Effort {
        candidates: 1024,
        trials: 96,
        fitted: 48,
        fit_steps: 4,
        refits: 2,
        draws: 4,
    };

    /// For a process that sees only some features, and only candidates that were made for it.
    pub(super) fn screened(trial_us: f64) -> Self {
        let effort = Self::new(trial_us, 0);
        Effort {
            candidates: 0,
            fitted: effort.fitted.min(96),
            fit_steps: 8,
            refits: 8,
            ..effort
        }
    }

    /// A `trial_us` of zero says that nothing has been timed yet.
    pub(super) fn new(trial_us: f64, features: usize) -> Self {
        let is_cheap = trial_us > 0.0 && trial_us < FULL_FROM_US;
        let effort = if is_cheap { Self::LIGHT } else { Self::FULL };
        if features <= MOST_FEATURES {
            return effort;
        }
        // A fit takes features × fitted², and a prediction features × trials × candidates.
        let share = MOST_FEATURES as f64 / features as f64;
        let scaled = |count: usize, by: f64, least: usize| least.max((count as f64 * by) as usize);
        Effort {
            candidates: scaled(effort.candidates, share, 64),
            trials: scaled(effort.trials, share.sqrt(), 40),
            fitted: scaled(effort.fitted, share.sqrt(), 20),
            ..effort
        }
    }
}
