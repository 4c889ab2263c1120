//! Whole stretches, against their naive definition.

use std::collections::HashMap;
use std::sync::Arc;

use kerntune_db::{Db, Record};
use kerntune_graph::internal::{Rehearsal, in_model};
use kerntune_graph::{Graph, Model, ModelPlan, Options, RunError, Settings, claim_all, lower};
use kerntune_kernels::{Rayon, View, ViewMut};
use kerntune_space::Target;
use rand::{RngExt, SeedableRng};

use crate::fixture::{assert_says, read};
use crate::naive::{Array, compute};
use crate::writer::{self, bytes};

/// A model with one input `x`, random weights, and every tensor's right value.
struct Case {
    graph: Graph,
    tensors: HashMap<String, Array>,
    outputs: Vec<String>,
}

impl Case {
    fn new(declared: &str, shape: &[usize], lines: &str) -> Self {
        let random = |shape: &[usize], seed| {
            let mut random = rand_chacha::ChaCha8Rng::seed_from_u64(seed);
            Array::from_fn(shape, |_| random.random_range(-1.0..1.0))
        };
        let mut model = writer::Model::new(&format!("input x {declared}"));
        let (mut tensors, mut outputs) = (
            HashMap::from([("x".to_owned(), random(shape, 0))]),
            Vec::new(),
        );
        for (seed, line) in (1..).zip(lines.split([';', '\n'])) {
            let numbers = |list: &str| {
                Vec::from_iter(
                    list.split(',')
                        .map(|number| number.parse::<usize>().unwrap()),
                )
            };
            match line.split_whitespace().collect::<Vec<_>>()[..] {
                ["weights", name, shape] => {
                    let weights = random(&numbers(shape), seed);
                    let data: Vec<u8> = weights
                        .values
                        .iter()
                        .flat_map(|value| value.to_le_bytes())
                        .collect();
                    let shape = Vec::from_iter(weights.shape.iter().map(|&extent| extent as i64));
                    model = model.constant(name, 1, &shape, bytes(9, data));
                    tensors.insert(name.to_owned(), weights);
                    continue;
                }
                ["list", name, list] => {
                    let list = numbers(list);
                    tensors.insert(
                        name.to_owned(),
                        Array::from_fn(&[list.len()], |at| list[at[0]] as f32),
                    );
                }
                ["output", name] => outputs.push(name.to_owned()),
                _ => compute(line, &mut tensors),
            }
            model = model.and(line);
        }
        Self {
            graph: read(model.file()).unwrap(),
            tensors,
            outputs,
        }
    }

    fn plan(&self, settings: &Settings) -> Result<Arc<ModelPlan>, RunError> {
        Model::new(&self.graph, settings)?.plan(&[&self.tensors["x"].shape])
    }

    /// Gives the label of each step.
    #[track_caller]
    fn assert_right(&self, plan: &ModelPlan) -> Vec<String> {
        let right: Vec<&Array> = self
            .outputs
            .iter()
            .map(|name| &self.tensors[name])
            .collect();
        assert!(
            right
                .iter()
                .map(|array| &array.shape)
                .eq(plan.outputs().iter().map(|port| &port.shape))
        );
        let mut found: Vec<Vec<f32>> = right
            .iter()
            .map(|array| vec![f32::NAN; array.values.len()])
            .collect();
        let outputs = found.iter_mut().map(|own| ViewMut::new(own)).collect();
        let steps = plan
            .profile(&[View::new(&self.tensors["x"].values)], outputs, &Rayon)
            .unwrap();
        for (right, found) in right.iter().zip(found) {
            let largest = right
                .values
                .iter()
                .fold(0.0, |most, value| value.abs().max(most));
            let wrong = right
                .values
                .iter()
                .zip(&found)
                .position(|(a, b)| (a - b).abs() > 1e-4 * largest || b.is_nan());
            assert_eq!(wrong, None, "{plan:#?}");
        }
        steps.into_iter().map(|step| step.label).collect()
    }
}

fn copies(labels: &[String]) -> usize {
    labels
        .iter()
        .filter(|label| label.starts_with("copy"))
        .count()
}

#[test]
fn layers_write_into_nested_concatenations_in_place() {
    let case = Case::new("2,3,5,6", &[2, 3, 5, 6], "weights u 4,3,1,1; weights v 5,3,3,3; weights w 2,13,1,1
        Conv x,u a; Conv x,v b pads=1,1,1,1; Relu b r; Conv x,u c; Concat a,r ar axis=1; Concat c,ar all axis=1
        Conv all,w y; Transpose y t perm=0,2,3,1; output t");
    assert_eq!(claim_all(&case.graph), [Vec::from_iter(0..8)]);
    let labels = case.assert_right(&case.plan(&Settings::default()).unwrap());
    assert_eq!(
        (labels.len(), copies(&labels)),
        (5, 1),
        "only the input changes its layout: {labels:#?}"
    );
}

#[test]
fn shared_tensors_and_inner_outputs_keep_their_values() {
    let case = Case::new("1,4,5,6", &[1, 4, 5, 6], "weights u 8,4,1,1; weights v 4,4,3,3; weights w 8,8,1,1; weights k 1,8,1,1
        list halves 4,4; list five 1,2,4,5,6; list four 1,8,5,6
        Conv x,u a; Split a,halves p,q axis=1; Conv q,v b pads=1,1,1,1; Concat p,b c axis=1
        Reshape c,five d; Transpose d e perm=0,2,1,3,4; Reshape e,four shuffled
        GlobalAveragePool shuffled mean; Conv mean,w gate; Mul shuffled,gate gated
        Conv gated,w f; Mul f,k g; Add g,k h; Add a,h sum; Relu sum y; Concat y,y,a twice axis=2; Concat b,x z axis=1
        output twice; output b; output z; output y; output mean");
    for threads in [1, 2] {
        case.assert_right(
            &case
                .plan(&Settings {
                    threads,
                    ..Settings::default()
                })
                .unwrap(),
        );
    }
}

#[test]
fn a_chain_gives_the_same_in_bands_of_any_height() {
    // The maps are just large enough for a chain. The strides skip rows, and the last window has padding alone below it.
    let case = Case::new(
        "2,2,37,120",
        &[2, 2, 37, 120],
        "weights u 16,2,1,1; weights v 16,1,5,1; weights w 2,16,1,1; weights k 1,16,1,1
        Conv x,u a; Relu a r; MaxPool r m kernel_shape=2,1 pads=0,0,1,0; Mul m,k s
        Conv s,v b group=16 pads=2,0,2,0; Conv b,w y strides=2,2; output y",
    );
    let (host, lowering) = (Target::host(), lower(&case.graph, &Options::default()));
    let choices = Rehearsal::new(lowering.stretches(), &host)
        .unwrap()
        .choices(&Db::default());
    let chain = choices
        .iter()
        .find(|choice| !choice.workload.is_builtin())
        .unwrap();
    assert_eq!(
        chain.workload.to_string(),
        "nn:chain shape=2x37x120x2 steps=conv16k1s1-pool16k2s1-each16k1s1-depthwise16k5s1-conv2k1s2"
    );
    for (schedule, threads) in chain.space.iter().step_by(2).zip([3, 1, 2, 1]) {
        let (mut db, target) = (Db::default(), in_model(&host.clone().with_threads(threads)));
        db.store(Record::new(chain.workload.clone(), target, schedule))
            .unwrap();
        let settings = Settings {
            database: Some(db.into()),
            threads,
            ..Settings::default()
        };
        case.assert_right(&case.plan(&settings).unwrap());
    }
}

const TWO_LAYERS: &str =
    "weights u 8,8,3,3; Conv x,u a pads=1,1,1,1; Conv a,u y pads=1,1,1,1 strides=2,2; output y";

#[test]
fn one_model_runs_at_each_shape_that_it_is_given() {
    let shapes = [[1, 8, 6, 6], [3, 8, 1, 9], [0, 8, 4, 4]];
    let cases = shapes.map(|shape| Case::new("n,8,h,w", &shape, TWO_LAYERS));
    let model = Model::new(&cases[0].graph, &Settings::default()).unwrap();
    for (case, shape) in cases.iter().zip(shapes) {
        let plan = model.plan(&[&shape]).unwrap();
        case.assert_right(&plan);
        assert!(Arc::ptr_eq(&plan, &model.plan(&[&shape]).unwrap()));
    }
    assert_says(model.plan(&[&[1, 7, 6, 6]]).unwrap_err(), "7 channels");
}

#[test]
fn a_strict_model_needs_the_layers_that_lowering_lists_on_any_threads() {
    let (case, folder) = (
        Case::new("n,8,6,6", &[2, 8, 6, 6], TWO_LAYERS),
        tempfile::tempdir().unwrap(),
    );
    let misses = folder.path().join("misses.txt");
    let strict = Settings {
        strict: true,
        misses: Some(misses.clone()),
        ..Settings::default()
    };
    for _ in 0..2 {
        assert_says(case.plan(&strict).unwrap_err(), "never tuned");
    }
    let missed = "nn:conv shape=2x6x6x8 filters=8 kernel=3x3 pad=1\nnn:conv shape=2x6x6x8 filters=8 kernel=3x3 stride=2 pad=1\n";
    assert_eq!(std::fs::read_to_string(&misses).unwrap(), missed);

    let (mut db, host) = (Db::default(), Target::host());
    for layer in lower(&case.graph, &Options::default().dim_range("n", 1..=4)).layers() {
        let schedule = layer
            .workload()
            .space(&host)
            .unwrap()
            .sample(1, 1)
            .remove(0);
        db.store(Record::new(
            layer.workload().clone(),
            host.clone(),
            schedule,
        ))
        .unwrap();
    }
    let database = Some(Arc::new(db));
    for threads in [1, 3] {
        case.assert_right(
            &case
                .plan(&Settings {
                    database: database.clone(),
                    threads,
                    ..strict.clone()
                })
                .unwrap(),
        );
    }
    assert_eq!(std::fs::read_to_string(&misses).unwrap(), missed);
}
