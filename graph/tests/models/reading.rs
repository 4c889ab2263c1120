//! The forms in which writers encode a model, and files that are damaged or too large.

use kerntune_graph::{ModelError, Options, lower, read_onnx};

use crate::fixture::{assert_finds, assert_says, read};
use crate::writer::{Model, bytes, int, varint};

#[test]
fn an_attribute_with_no_value_is_zero_and_not_the_default() {
    let model = Model::new(
        "input x 2,3,4; ReduceMax x m axes=1 keepdims=0; ReduceSum m y; Flatten x f axis=0; ReduceSum f z",
    );
    assert_finds(&model, &["reduce_sum shape=2x4", "reduce_sum shape=1x24"]);
    let model = Model::new(
        "input x 1,4,8,8; weights w 4,1,1,1; Conv x,w a group=4; Clip a b min=0.0 max=6.0",
    );
    assert_finds(&model, &["depthwise_conv shape=1x8x8x4 kernel=1 clamp=0,6"]);
}

#[test]
fn nodes_may_come_in_any_order() {
    let model = Model::new(
        "input x 1,4,8,8; weights w 4,1,1,1; GlobalMaxPool b c; Relu a b; Conv x,w a group=4",
    );
    assert_finds(
        &model,
        &[
            "depthwise_conv shape=1x8x8x4 kernel=1 clamp=0,inf",
            "adaptive_pool_max shape=1x8x8x4 out=1",
        ],
    );
}

#[test]
fn a_cycle_or_a_name_given_twice_ends() {
    let model = Model::new("input x 1,4,8,8; Relu b a; Relu a b; GlobalMaxPool b c");
    assert_says(assert_finds(&model, &[]), "nothing produces its input 0");
    let model = Model::new(
        "input x 1,4,8,8; weights w 4,1,1,1; Conv x,w a group=4; Identity a b; Identity b a",
    );
    assert_finds(&model, &["depthwise_conv shape=1x8x8x4 kernel=1"]);
    for columns in [7, 0] {
        let model =
            format!("input x 3,4; weights m 4,{columns}; input z 1; MatMul x,m a; Relu z a");
        assert_says(assert_finds(&Model::new(&model), &[]), "disagrees");
    }
}

#[test]
fn control_characters_in_names_are_not_shown() {
    let account = assert_finds(
        &Model::new("input x 1,4; \u{1b}[2J x a; GlobalMaxPool a \u{7}"),
        &[],
    );
    assert_says(&account, "no rule for 1  [2J");
    assert!(!account.contains(['\u{1b}', '\u{7}']), "{account:?}");
}

fn network() -> Vec<u8> {
    let branch = Model::new("Relu c r; output r");
    Model::new(
        "input x 1,8,16,15; weights w 16,1,3,3; scalar six 6; list axes -1,-2; list shape 0,-1,2,4
        Conv x,w b group=8 strides=2,2 auto_pad=SAME_UPPER; Clip b,,six c",
    )
    .node(
        "If six d",
        &[("then_branch", branch.clone()), ("else_branch", branch)],
    )
    .and("Reshape d,shape e; MaxPool e f kernel_shape=2,2 ceil_mode=1; ReduceMean f,axes g")
    .file()
}

#[test]
fn every_truncation_is_an_error() {
    let file = network();
    assert_eq!(
        lower(&read(&file).unwrap(), &Options::default())
            .layers()
            .len(),
        3
    );
    for length in 0..file.len() {
        let error = read(&file[..length]).unwrap_err();
        assert!(
            matches!(error, ModelError::Damaged { .. }),
            "{length}: {error}"
        );
        assert_says(error, "model.onnx: not a whole ONNX model");
    }
}

#[test]
fn no_damaged_byte_is_a_panic() {
    let (file, mut refused) = (network(), 0);
    for (at, flipped) in
        (0..file.len()).flat_map(|at| [0x01, 0x55, 0x80].map(|flipped| (at, flipped)))
    {
        let mut damaged = file.clone();
        damaged[at] ^= flipped;
        let Ok(graph) = read(damaged) else {
            refused += 1;
            continue;
        };
        for layer in lower(&graph, &Options::default()).layers() {
            assert_eq!(
                layer.workload().to_string().parse().as_ref(),
                Ok(layer.workload())
            );
        }
    }
    assert!((1..3 * file.len()).contains(&refused));
}

#[test]
fn a_length_is_not_trusted() {
    let opset = bytes(8, int(2, 18));
    for length in [-1, i64::MAX, 1 << 40, 5] {
        let name = [varint(3 << 3 | 2), varint(length)].concat();
        let file = [bytes(7, bytes(1, name)), opset.clone(), opset.clone()].concat();
        assert_says(
            read(file).unwrap_err(),
            "truncated, or another kind of file",
        );
    }
}

#[test]
fn a_model_past_a_limit_is_refused() {
    let nested = |depth| {
        (0..depth).fold(Model::default(), |inner, _| {
            Model::default().node("If c y", &[("then_branch", inner)])
        })
    };
    assert!(read(nested(32).file()).is_ok());
    assert_says(
        read(nested(2000).file()).unwrap_err(),
        "at most 100 levels of nested messages",
    );
    let named = |length| Model::new(&format!("input {} 1", "x".repeat(length))).file();
    assert!(read(named(65536)).is_ok());
    assert_says(
        read(named(65537)).unwrap_err(),
        "at most 65536 bytes in a name",
    );
    assert_says(
        read(int(1, 9).repeat(5_000_001)).unwrap_err(),
        "at most 5000000 fields",
    );
}

#[test]
fn an_attribute_too_long_to_keep_is_not_taken_as_absent() {
    let model = Model::new(&format!(
        "input x 2,3; ReduceMax x m axes={}; ReduceSum m y",
        ["1"; 5000].join(",")
    ));
    assert_says(assert_finds(&model, &[]), "`axes` is too long to be read");
    let model = Model::new(&format!(
        "input x 2,3; ReduceSum x y axes={}",
        ["1"; 5000].join(",")
    ));
    assert_finds(&model, &[]);
}

#[test]
fn what_is_no_file_is_named() {
    let folder = tempfile::tempdir().unwrap();
    assert_says(read_onnx(folder.path()).unwrap_err(), "not a regular file");
    let error = read_onnx(folder.path().join("typo.onnx")).unwrap_err();
    assert!(matches!(error, ModelError::Io { .. }));
    assert_says(error, "typo.onnx: ");
}
