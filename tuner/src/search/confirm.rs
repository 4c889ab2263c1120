//! The final race, on fresh samples, and the further samples from which the figures come.

use kerntune_db::Estimate;

use super::state::Search;
use super::trials::DEFAULT;
use crate::log::format::Event;
use crate::session::Halt;
use crate::statistics::{FEWEST_SAMPLES, Summary, TAIL, TrimmedMean};

pub(super) const MOST_FINAL_ROUNDS: usize = 200;
pub(super) const MOST_TIMING_ROUNDS: usize = 60;
/// With fewer rounds than this, failing to confirm a gain is no evidence against it.
const TELLING_ROUNDS: usize = 8;
/// The chance of a false gain at the last look, and at each of the six before it: under 3% in all.
const LAST_TAIL: f64 = 0.017;
const EARLY_TAIL: f64 = 0.002;
/// A gain that is certainly below this isn't worth more samples.
const NEGLIGIBLE: f64 = 0.003;
/// Doubt about a gain of more than this means that the machine was too noisy to decide.
const DOUBT: f64 = 0.05;

/// A winner and its figures.
pub(super) struct Finding {
    pub(super) winner: usize,
    pub(super) value: Estimate,
    pub(super) gain: Option<Estimate>,
    pub(super) confirmed: bool,
    pub(super) noisy: bool,
}

/// One finalist's claim to be faster than one with an older right.
struct Claim {
    challenger: usize,
    holder: usize,
    upheld: Option<bool>,
    gain: Option<TrimmedMean>,
}

impl Search<'_, '_> {
    /// Chooses among the finalists and times the winner, by `end` if the noise allows.
    /// Returns nothing if one of them fails.
    pub(super) fn confirm(
        &mut self,
        challenger: Option<usize>,
        end: f64,
    ) -> Result<Option<Finding>, Halt> {
        let finalists = self.finalists(challenger);
        if finalists.is_empty() {
            return Ok(None);
        }
        self.session.decide(&Event::Final {
            trials: finalists.clone(),
        })?;
        let rounds = self.rounds_by(end, &finalists);
        let rounds = (rounds * 2 / 3)
            .min(rounds - FEWEST_SAMPLES)
            .min(MOST_FINAL_ROUNDS);
        let Some(claims) = self.hear_claims(&finalists, rounds)? else {
            return Ok(None);
        };
        let claims_of = |trial| claims.iter().filter(move |claim| claim.challenger == trial);
        let last_to = |pass: &dyn Fn(&Claim) -> bool| {
            let passing = finalists
                .iter()
                .copied()
                .rfind(|&trial| claims_of(trial).all(pass));
            passing.unwrap_or(finalists[0])
        };
        let proven = last_to(&|claim| claim.upheld == Some(true));
        let likely = last_to(&|claim| {
            claim
                .upheld
                .unwrap_or(claim.gain.is_some_and(|gain| gain.value > 0.0))
        });
        let winner = if rounds < TELLING_ROUNDS {
            likely
        } else {
            proven
        };
        let in_doubt = claims
            .iter()
            .filter(|claim| claim.upheld.is_none())
            .any(|claim| {
                claim
                    .gain
                    .and_then(|gain| gain.bounds(TAIL))
                    .is_some_and(|(_, high)| high > DOUBT)
            });
        self.session.decide(&Event::Winner { trial: winner })?;
        let Some((value, gain)) = self.time_winner(winner, end)? else {
            return Ok(None);
        };
        let spread = gain.and_then(|gain| Some(libm::log(gain.high()? / gain.low()?) / 2.0));
        // A wide interval leaves no doubt about a gain that is far wider.
        let vague = spread
            .zip(gain)
            .is_some_and(|(spread, gain)| spread > DOUBT.max(libm::log(gain.value())));
        Ok(Some(Finding {
            winner,
            value,
            gain,
            confirmed: winner == proven,
            noisy: in_doubt || vague,
        }))
    }

    /// How many rounds of `trials` to count on. Only a budget makes them too few to tell.
    fn rounds_by(&self, end: f64, trials: &[usize]) -> usize {
        let fitting =
            |end: f64| ((end - self.session.now()) / self.trials.round_cost(trials)) as usize;
        let allowed = self
            .deadline()
            .or(self.allowance())
            .map_or(usize::MAX, fitting);
        let telling = (TELLING_ROUNDS * 3 / 2).min(allowed);
        fitting(end).max(telling).clamp(2 * FEWEST_SAMPLES, 1 << 16)
    }

    /// Tests each finalist against those before it, looking whenever the rounds have doubled.
    fn hear_claims(
        &mut self,
        finalists: &[usize],
        rounds: usize,
    ) -> Result<Option<Vec<Claim>>, Halt> {
        let mut claims = Vec::new();
        for (place, &challenger) in finalists.iter().enumerate() {
            let claim = |&holder| Claim {
                challenger,
                holder,
                upheld: None,
                gain: None,
            };
            claims.extend(finalists[..place].iter().map(claim));
        }
        for round in 1..=rounds {
            let lost = |trial| {
                claims
                    .iter()
                    .any(|claim| claim.challenger == trial && claim.upheld == Some(false))
            };
            let newest = finalists.iter().copied().rfind(|&trial| !lost(trial));
            if claims
                .iter()
                .all(|claim| Some(claim.challenger) != newest || claim.upheld.is_some())
            {
                break;
            }
            if !self.sample_in_turns(finalists, 1)? {
                return Ok(None);
            }
            let tail = match round {
                _ if round == rounds => LAST_TAIL,
                4.. if round.is_power_of_two() => EARLY_TAIL,
                _ => continue,
            };
            for claim in claims.iter_mut().filter(|claim| claim.upheld.is_none()) {
                let gain = self.trials.scores.scale.lead(
                    self.latest(claim.challenger, round),
                    self.latest(claim.holder, round),
                );
                claim.gain = Some(gain);
                claim.upheld = match gain.bounds(tail) {
                    Some((low, _)) if low > 0.0 => Some(true),
                    Some((_, high)) if high < NEGLIGIBLE => Some(false),
                    _ => None,
                };
            }
        }
        Ok(Some(claims))
    }

    /// The winner's time and its gain over the default, from samples that chose nothing. Their
    /// number is fixed beforehand, as stopping on a good look would make the intervals untrue.
    fn time_winner(
        &mut self,
        winner: usize,
        end: f64,
    ) -> Result<Option<(Estimate, Option<Estimate>)>, Halt> {
        const PRECISION: f64 = 0.005;
        let mut pair = vec![winner];
        pair.extend((winner != DEFAULT && self.trials.works(DEFAULT)).then_some(DEFAULT));
        let noise = self.trials.scores.measured_noise().unwrap_or(0.0);
        let wanted = (3.0 * noise / PRECISION).powi(2) as usize;
        let fitting = ((end - self.session.now()) / self.trials.round_cost(&pair)) as usize;
        let rounds = wanted
            .clamp(TELLING_ROUNDS, MOST_TIMING_ROUNDS)
            .min(fitting)
            .max(FEWEST_SAMPLES);
        if !self.sample_in_turns(&pair, rounds)? {
            return Ok(None);
        }
        let samples = self.latest(winner, rounds);
        let scale = self.trials.scores.scale;
        let gain = (self.trials.works(DEFAULT) && !scale.is_linear())
            .then(|| scale.lead(samples, self.latest(DEFAULT, rounds)).exp(TAIL));
        Ok(self.median(samples).map(|median| (median, gain)))
    }

    /// Of samples of the first objective. Only a time is rounded.
    pub(super) fn median(&self, samples: &[f64]) -> Option<Estimate> {
        let summary = Summary::new(samples)?;
        Some(match self.start.target.objective().is_time() {
            true => summary.median(),
            false => summary.exact_median(),
        })
    }

    /// Returns whether all of the trials still work.
    fn sample_in_turns(&mut self, trials: &[usize], rounds: usize) -> Result<bool, Halt> {
        for _ in 0..rounds {
            self.round(trials)?;
            if !trials.iter().all(|&trial| self.trials.works(trial)) {
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn latest(&self, trial: usize, count: usize) -> &[f64] {
        let samples = &self.trials[trial].samples;
        &samples[samples.len() - count..]
    }
}
