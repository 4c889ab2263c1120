//! What the property tests of all operators share.

use kerntune_space::{Isa, Target, Workload};
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::Plan;
use crate::trial::{Data, Trial};

pub(crate) const DTYPES: [&str; 5] = ["f32", "f16", "bf16", "i8", "u8"];

/// `KERNTUNE_CASES=20` makes each property test twenty times as long, and `0.1` a tenth.
pub(crate) fn cases(usual: usize) -> usize {
    let factor = std::env::var("KERNTUNE_CASES").map_or(Ok(1.0), |factor| factor.parse::<f64>());
    (usual as f64 * factor.expect("a number")).ceil() as usize
}

/// For the longest tests. They run slowly under emulation, and a CPU with NEON never takes the baseline unasked.
pub(crate) fn isas() -> impl Iterator<Item = Isa> {
    Isa::available().filter(|&isa| isa != Isa::Baseline || !Isa::Neon.is_available())
}

pub(crate) fn pick<T: Copy>(rng: &mut ChaCha8Rng, items: &[T]) -> T {
    *items.choose(rng).unwrap()
}

#[cfg(feature = "dense")]
pub(crate) fn joined(numbers: impl IntoIterator<Item = usize>) -> String {
    numbers
        .into_iter()
        .map(|number| number.to_string())
        .collect::<Vec<_>>()
        .join("x")
}

/// For each instruction set, one schedule for each pair of values of two knobs.
#[cfg(feature = "dense")]
pub(crate) fn schedules_by(
    workload: &Workload,
    knobs: [&str; 2],
) -> Vec<(Target, kerntune_space::Schedule)> {
    let mut found: Vec<(Target, kerntune_space::Schedule)> = Vec::new();
    for target in Isa::available().map(|isa| Target::host().with_isa(isa)) {
        for schedule in workload.space(&target).unwrap().sample(usize::MAX, 0) {
            let is_alike = |other: &kerntune_space::Schedule| {
                knobs
                    .iter()
                    .all(|knob| other.get(knob) == schedule.get(knob))
            };
            if !found
                .iter()
                .any(|(own, other)| *own == target && is_alike(other))
            {
                found.push((target.clone(), schedule));
            }
        }
    }
    found
}

pub(crate) fn assert_matches_reference(trial: &mut Trial, plan: &Plan, target: &Target) {
    if let Err(mismatch) = trial.check(plan) {
        panic!("{plan:?} on {target}: {mismatch}");
    }
}

pub(crate) fn assert_random_schedules_match(
    rule: &str,
    random_workload: fn(&str, &mut ChaCha8Rng) -> Workload,
) {
    let mut rng = ChaCha8Rng::seed_from_u64(rule.len() as u64);
    for case in 0..cases(80) {
        let workload = random_workload(rule, &mut rng);
        let mut trial = Trial::new(
            &workload,
            [Data::Whole, Data::Random][case % 2],
            case as u64,
        )
        .unwrap();
        for isa in isas() {
            let target = Target::host()
                .with_isa(isa)
                .with_threads(pick(&mut rng, &[1, 1, 2, 5]));
            let space = workload.space(&target).unwrap();
            for schedule in space
                .sample(3, rng.random())
                .iter()
                .chain([space.default_schedule()])
            {
                let plan = trial.plan(schedule, &target).unwrap();
                assert_matches_reference(&mut trial, &plan, &target);
            }
        }
    }
}

/// Holds every schedule at each instruction set against the reference on these inputs, with weights
/// of one. It gives the last output.
#[cfg(feature = "dense")]
pub(crate) fn assert_right_on(workload: &Workload, inputs: &[&[f32]]) -> Vec<f32> {
    use kerntune_space::internal::WorkloadDetails;
    use kerntune_space::{View, ViewMut, Weights};

    let inputs: Vec<View> = inputs.iter().map(|input| View::new(input)).collect();
    let ones = workload.weights().map(|spec| vec![1f32; spec.len()]);
    let weights = ones.as_deref().map_or(Weights::none(), Weights::new);
    let (mut output, mut right) = (vec![0f32; workload.output().unwrap().len()], Vec::new());
    let operands = crate::reference::Operands {
        inputs: &inputs,
        weights: weights.into(),
        data: Data::Random,
        error_tile: [1; 3],
    };
    crate::families::of(workload.op().unwrap())
        .reference()
        .expect(&operands, 0..output.len(), &mut right);
    for target in Isa::available().map(|isa| Target::host().with_isa(isa)) {
        for schedule in workload.space(&target).unwrap().iter() {
            let plan = Plan::new(workload, &schedule, &target, weights).unwrap();
            let mut scratch = vec![0xff; plan.scratch_bytes()];
            plan.run_with(
                &inputs,
                ViewMut::new(&mut output),
                &mut scratch,
                &crate::Rayon,
            )
            .unwrap();
            for (at, (right, &found)) in right.iter().zip(&output).enumerate() {
                assert!(
                    right.admits(found),
                    "{plan:?} on {target}: output {at} is {found}, not {}",
                    right.value
                );
            }
        }
    }
    output
}
