//! Tensors with gaps between their pixels give the bits of those without, and the gaps stay untouched.

use kerntune_space::{Isa, Target, View, ViewMut, Workload};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::workloads::random_workload;
use crate::testing::{cases, pick};
use crate::trial::{Data, Trial};
use crate::{Plan, Rayon};

const GAP: u8 = 0xfe;

/// Rows of `len` bytes, `stride` apart.
fn with_gaps(dense: &[u8], len: usize, stride: usize) -> Vec<u8> {
    let rows: Vec<_> = dense.chunks(len).collect();
    rows.join(&vec![GAP; stride - len][..])
}

/// Runs `plan` on an output that is all gap.
fn run(workload: &Workload, plan: &Plan, input: &[u8]) -> Vec<u8> {
    let dtype = workload.input().unwrap().dtype();
    let aligned = |len: usize| vec![u32::from_ne_bytes([GAP; 4]); len.div_ceil(4)];
    let len = plan.output_len() * dtype.bytes();
    let (mut from, mut to) = (aligned(input.len()), aligned(len));
    let from = &mut bytemuck::cast_slice_mut(&mut from)[..input.len()];
    let to = &mut bytemuck::cast_slice_mut(&mut to)[..len];
    from.copy_from_slice(input);
    let (input, output) = (
        View::from_bytes(dtype, from),
        ViewMut::from_bytes(dtype, to),
    );
    let mut scratch = vec![0; plan.scratch_bytes()];
    plan.run_with(&[input.unwrap()], output.unwrap(), &mut scratch, &Rayon)
        .unwrap();
    to.to_vec()
}

#[test]
fn gaps_change_no_result() {
    let mut rng = ChaCha8Rng::seed_from_u64(5);
    for case in 0..cases(120) {
        let rule = ["depthwise_conv", "pool_max", "depthwise_conv", "pool_avg"][case % 4];
        let workload = random_workload(rule, &mut rng);
        let mut trial = Trial::new(&workload, Data::Random, 1).unwrap();
        let isa = pick(&mut rng, &Isa::available().collect::<Vec<_>>());
        let target = Target::host().with_isa(isa).with_threads(2);
        let schedule = &workload.space(&target).unwrap().sample(1, rng.random())[0];
        trial
            .check(&trial.plan(schedule, &target).unwrap())
            .unwrap();

        let mut builder = Plan::builder(&workload, schedule, &target, trial.shared_weights());
        let mut input = trial.input().to_vec();
        let [from, to] = [workload.input(), workload.output()].map(Option::unwrap);
        let size = from.dtype().bytes();
        if workload.params().all(|(key, _)| key != "block") {
            let stride = from.row_len() + pick(&mut rng, &[0, 1, 16, 37]);
            builder = builder.row_stride("input", stride);
            input = with_gaps(&input, from.row_len() * size, stride * size);
        }
        let stride = to.row_len() + pick(&mut rng, &[1, 3, 16, 37]);
        let plan = builder.row_stride("output", stride).build().unwrap();
        let expected = with_gaps(trial.output_mut(), to.row_len() * size, stride * size);
        assert!(
            run(&workload, &plan, &input) == expected,
            "{plan:?} on {target}"
        );
    }
}

#[test]
fn a_layer_writes_into_a_concatenation_with_no_copy() {
    for line in [
        "depthwise_conv shape=2x9x9x32 kernel=3 pad=1 activation=silu",
        "pool_max shape=2x9x9x32 kernel=3",
    ] {
        let trial = Trial::new(&line.parse().unwrap(), Data::Whole, 1).unwrap();
        let (schedule, target) = (Default::default(), Target::host());
        let builder = Plan::builder(trial.workload(), &schedule, &target, trial.shared_weights());
        let plan = builder
            .row_stride("input", 40)
            .row_stride("output", 96)
            .build();
        assert_eq!(plan.unwrap().scratch_bytes(), 0, "{line}");
    }
}
