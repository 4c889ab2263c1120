//! The forms that WORKLOADS takes.

use std::collections::BTreeSet;
use std::fs::{self, File};

use crate::fixture::{Ran, SMALL, Sandbox, canonical, root};

const OTHER: &str = "depthwise_conv shape=1x9x9x8 kernel=5x5 stride=2x2";

#[test]
fn equal_workloads_print_once_with_their_count() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "layers.txt",
        format!("# a network\n{SMALL}  # first\n\n{OTHER}\n"),
    );
    let respelled = "META_SCHEDULE.Depthwise_Conv pad=1 KERNEL=3 stride=1 shape=1x6x6x16";
    let rows = sandbox.json(["workloads", "layers.txt", respelled]);
    assert_eq!(rows.len(), 2);
    assert_eq!(
        (&rows[0]["workload"], &rows[0]["count"]),
        (&canonical(SMALL).into(), &2.into())
    );
    assert_eq!(
        (&rows[1]["workload"], &rows[1]["count"]),
        (&canonical(OTHER).into(), &1.into())
    );
}

#[test]
fn a_line_needs_no_quotes() {
    let words = ["workloads"]
        .into_iter()
        .chain(SMALL.split(' '))
        .chain(OTHER.split(' '));
    assert_eq!(
        Sandbox::new().run(words).succeeds().stdout,
        format!("{}\n{}\n", canonical(SMALL), canonical(OTHER))
    );
}

#[test]
fn standard_input_as_windows_saves_it_reads_like_a_clean_file() {
    let sandbox = Sandbox::new();
    let text = format!("\u{feff}{SMALL}\r\n\r\n{OTHER}\r\n");
    let utf16: Vec<u8> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in [text.into_bytes(), utf16] {
        sandbox.write("in", bytes);
        let output = sandbox
            .command(["workloads", "-"])
            .stdin(File::open(sandbox.path("in")).unwrap())
            .output();
        assert_eq!(
            Ran::from(output.unwrap()).succeeds().stdout.lines().count(),
            2
        );
    }
}

#[test]
fn each_file_of_workloads_is_a_suite() {
    let sandbox = Sandbox::new();
    for file in fs::read_dir(root().join("measure/workloads")).unwrap() {
        let path = file.unwrap().path();
        let name = match path.file_stem().unwrap().to_str().unwrap() {
            dense @ ("conv" | "matmul") => format!("nn:{dense}-layers"),
            "networks" => "nn:networks".into(),
            stem => stem.into(),
        };
        let by_name = sandbox.json(["workloads", &name]);
        assert_eq!(by_name, sandbox.json(["workloads", path.to_str().unwrap()]));
    }
}

#[test]
fn no_suite_takes_a_name_that_was_left_to_users() {
    for name in ["conv", "matmul", "resnet18", "squares"] {
        let ran = Sandbox::new().run(["workloads", name]);
        ran.refuses("is no file, built-in suite or known rule");
    }
}

#[test]
fn the_networks_make_up_the_depthwise_suite() {
    let sandbox = Sandbox::new();
    let text = fs::read_to_string(root().join("measure/workloads/depthwise.txt")).unwrap();
    let networks: Vec<_> = text
        .lines()
        .filter_map(|line| line.strip_prefix("# "))
        .filter(|name| !name.contains(' '))
        .collect();
    assert_eq!(networks.len(), 13);
    let all = sandbox.json(["workloads"].into_iter().chain(networks));
    assert_eq!(all, sandbox.json(["workloads", "depthwise"]));
    let layers = sandbox
        .json(["workloads", "mobilenet_v2"])
        .iter()
        .map(|row| row["count"].as_u64().unwrap())
        .sum::<u64>();
    assert!((10..=17).contains(&layers));
}

#[test]
fn bad_sources_name_their_cause() {
    let sandbox = Sandbox::new();
    sandbox.write("typo.txt", format!("{SMALL}\n{OTHER} strde=2\n"));
    sandbox.write("latin.txt", b"# layers\n# 5 \xb5s\n");
    sandbox.write("empty.txt", "# nothing\n");
    sandbox.write("binary", [0x7f, b'E', b'L', b'F', 0, 0]);
    for (source, cause) in [
        (
            "typo.txt",
            "typo.txt: line 2: `depthwise_conv` has no key `strde`; did you mean `stride`?",
        ),
        ("empty.txt", "no workload"),
        ("binary", "binary: line 1: not UTF-8 text"),
        ("latin.txt", "latin.txt: line 2: not UTF-8 text"),
        ("absent.txt", "absent.txt: no such file"),
        ("mobilenetv2", "did you mean `mobilenet_v2`?"),
        ("resnet50", "did you mean `nn:resnet50`?"),
        (
            "depthwise_con shape=1x4x4x4 kernel=1",
            "did you mean `depthwise_conv`?",
        ),
        ("depthwise_conv shape=1x0x4x4 kernel=1", "shape=1x0x4x4"),
        (".", "folder"),
    ] {
        sandbox.run(["workloads", source]).refuses(cause);
    }
}

#[test]
fn shards_split_the_workloads_whatever_their_order() {
    let sandbox = Sandbox::new();
    let lines = |args: &[&str]| -> BTreeSet<String> {
        sandbox
            .run(["workloads"].iter().chain(args))
            .succeeds()
            .stdout
            .lines()
            .map(String::from)
            .collect()
    };
    let all = lines(&["depthwise"]);
    sandbox.write(
        "sorted.txt",
        all.iter()
            .map(|line| format!("{line}\n"))
            .collect::<String>(),
    );
    let parts = ["0/3", "1/3", "2/3"].map(|shard| lines(&["depthwise", "--shard", shard]));
    assert_eq!(parts.iter().map(BTreeSet::len).sum::<usize>(), all.len());
    assert_eq!(
        parts.iter().flatten().cloned().collect::<BTreeSet<_>>(),
        all
    );
    assert_eq!(parts[1], lines(&["sorted.txt", "--shard", "1/3"]));
    assert!(lines(&[SMALL, "--shard", "1/2"]).is_empty());
    sandbox
        .run(["workloads", SMALL, "--shard", "2/2"])
        .refuses("count from 0");
}

#[test]
fn a_dear_workload_gets_a_shard_to_itself() {
    let huge = "depthwise_conv shape=64x512x512x64 kernel=3x3";
    let ran = Sandbox::new()
        .run(["workloads", "mobilenet_v1", huge, "--shard", "0/2"])
        .succeeds();
    assert_eq!(ran.stdout.trim(), canonical(huge));
}
