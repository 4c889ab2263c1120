//! Constants: read only when asked, from wherever the model keeps them.

use std::fs;
use std::path::Path;

use kerntune_graph::{ModelError, read_onnx};

use crate::fixture::{assert_finds, assert_says, read};
use crate::writer::{Model, bytes, external, int, packed, varint};

fn raw(values: &[f32]) -> Vec<u8> {
    values
        .iter()
        .flat_map(|value| value.to_le_bytes())
        .collect()
}

/// The values of the constant `w`, in a model that is written to `path`.
fn values(path: &Path, element: i64, count: usize, data: Vec<u8>) -> Result<Vec<f32>, ModelError> {
    fs::write(
        path,
        Model::default()
            .constant("w", element, &[count as i64], data)
            .file(),
    )
    .unwrap();
    read_onnx(path)?.constant("w").unwrap().read_f32()
}

#[test]
fn each_field_that_may_hold_data_is_read() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("model.onnx");
    // Short data is kept at once, and long data is sought later.
    for count in [6, 6000] {
        let ints: Vec<i64> = (0..count).map(|at| at % 200 - 100).collect();
        let floats: Vec<f32> = ints.iter().map(|&int| int as f32).collect();
        let doubles: Vec<u8> = ints
            .iter()
            .flat_map(|&int| (int as f64).to_le_bytes())
            .collect();
        let halves: Vec<i64> = floats
            .iter()
            .map(|float| (float.to_bits() >> 16).into())
            .collect();
        let unpacked = |tag, width, data: &[u8]| {
            data.chunks(width)
                .flat_map(|one| [&varint(tag)[..], one].concat())
                .collect()
        };
        for (element, data) in [
            (1, bytes(9, raw(&floats))),
            (1, bytes(4, raw(&floats))),
            (
                1,
                [bytes(4, raw(&floats[..2])), bytes(4, raw(&floats[2..]))].concat(),
            ),
            (1, unpacked(4 << 3 | 5, 4, &raw(&floats))),
            (11, bytes(10, &doubles)),
            (11, unpacked(10 << 3 | 1, 8, &doubles)),
            (3, packed(5, &ints)),
            (5, packed(5, &ints)),
            (16, packed(5, &halves)),
            (7, ints.iter().flat_map(|&one| int(7, one)).collect()),
        ] {
            assert_eq!(
                values(&path, element, ints.len(), data).unwrap(),
                floats,
                "type {element}"
            );
        }
    }
    let error = values(&path, 1, 1 << 40, bytes(9, raw(&[1.0]))).unwrap_err();
    assert_says(error, "the constant `w` has 4 bytes of data");
}

#[test]
fn external_data_is_read_from_its_offset() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("model.onnx");
    fs::create_dir(folder.path().join("data")).unwrap();
    fs::write(folder.path().join("data/w.bin"), raw(&[1.0, 2.0, 3.0, 4.0])).unwrap();
    let at = |offset, length, count| {
        values(
            &path,
            1,
            count,
            external(&[
                ("location", "./data/w.bin"),
                ("offset", offset),
                ("length", length),
            ]),
        )
    };
    assert_eq!(at("4", "8", 2).unwrap(), [2.0, 3.0]);
    assert_says(
        at("12", "8", 2).unwrap_err(),
        "w.bin: the file ends before the data does",
    );
    assert_says(at("0", "0", 1 << 40).unwrap_err(), "the file ends before");
    assert_says(at("0", "12", 2).unwrap_err(), "its shape needs 8");
    assert_says(at("-4", "8", 2).unwrap_err(), "has the offset `-4`");
}

#[test]
fn external_data_stays_inside_the_models_folder() {
    let folder = tempfile::tempdir().unwrap();
    let (path, outside) = (
        folder.path().join("model/model.onnx"),
        folder.path().join("outside.bin"),
    );
    fs::create_dir(folder.path().join("model")).unwrap();
    fs::write(&outside, raw(&[1.0])).unwrap();
    let assert_refused = |location| {
        let error = values(&path, 1, 1, external(&[("location", location)])).unwrap_err();
        assert_says(error, "outside the model's folder");
    };
    assert_refused("../outside.bin");
    assert_refused(outside.to_str().unwrap());
    #[cfg(unix)]
    {
        std::os::unix::fs::symlink(&outside, path.with_file_name("link.bin")).unwrap();
        assert_refused("link.bin");
    }
}

#[test]
#[cfg(unix)]
fn a_model_and_its_weights_may_be_links_into_one_folder_as_in_a_hubs_cache() {
    let folder = tempfile::tempdir().unwrap();
    let at = |name| folder.path().join(name);
    for name in ["blobs", "snapshot"] {
        fs::create_dir(at(name)).unwrap();
    }
    fs::write(at("blobs/2"), raw(&[7.0])).unwrap();
    std::os::unix::fs::symlink("../blobs/1", at("snapshot/model.onnx")).unwrap();
    std::os::unix::fs::symlink("../blobs/2", at("snapshot/model.data")).unwrap();
    let found = values(
        &at("snapshot/model.onnx"),
        1,
        1,
        external(&[("location", "model.data")]),
    );
    assert_eq!(found.unwrap(), [7.0]);
}

/// The file has a hole of 64 GiB, which would not fit in memory if it were read.
#[test]
#[cfg(unix)]
fn embedded_weights_are_not_read() {
    use std::io::{Seek, SeekFrom, Write};

    use kerntune_graph::{Options, lower};

    let length = 4 * 65536 * 512 * 512;
    let opening = |field: i64, head: Vec<u8>| {
        [
            varint(field << 3 | 2),
            varint(head.len() as i64 + length),
            head,
        ]
        .concat()
    };
    let tensor = [
        packed(1, &[65536, 1, 512, 512]),
        int(2, 1),
        bytes(8, "w"),
        opening(9, Vec::new()),
    ];
    let graph =
        Model::new("input x 1,65536,512,512; Conv x,w a group=65536; ReduceSum a b").fields();
    let head = [
        bytes(8, int(2, 18)),
        opening(7, [graph, opening(5, tensor.concat())].concat()),
    ];
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("model.onnx");
    let mut file = fs::File::create(&path).unwrap();
    file.write_all(&head.concat()).unwrap();
    file.seek(SeekFrom::Current(length - 1)).unwrap();
    file.write_all(&[0]).unwrap();
    let lowering = lower(&read_onnx(path).unwrap(), &Options::default());
    let last = lowering.layers().last().unwrap().workload();
    assert_eq!(*last, "reduce_sum shape=1x1x1x65536".parse().unwrap());
}

fn clipped(element: i64, bound: Vec<u8>, nodes: &str) -> Model {
    Model::new("input x 1,4,8,8; weights w 4,1,1,1; Conv x,w a group=4")
        .constant("high", element, &[], bound)
        .and(nodes)
}

#[test]
fn a_bound_in_double_data_is_the_clamp() {
    let model = clipped(
        11,
        bytes(10, 6_f64.to_le_bytes()),
        "Cast high h to=1; Clip a,,h b",
    );
    assert_finds(
        &model,
        &["depthwise_conv shape=1x8x8x4 kernel=1 clamp=-inf,6"],
    );
}

#[test]
fn a_bound_in_a_missing_file_gives_no_workload_without_the_clamp() {
    for nodes in [
        "Clip a,,high b",
        "Cast high h to=1; Identity h i; Clip a,,i b",
    ] {
        let model = clipped(1, external(&[("location", "bounds.bin")]), nodes);
        let account = assert_finds(&model, &[]);
        assert_says(&account, "skipped 1 Conv (a): ");
        assert_says(&account, "bounds.bin: ");
    }
}

#[test]
fn a_constant_has_its_shape_without_its_file() {
    let graph = read(Model::new("weights w 4,1,3,3").file()).unwrap();
    assert_eq!(graph.constant("w").unwrap().shape(), [4, 1, 3, 3]);
    assert_says(
        graph.constant("w").unwrap().read_f32().unwrap_err(),
        "absent.bin: ",
    );
    assert!(graph.constant("v").is_none());
}
