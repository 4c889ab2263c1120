//! What `--output` and `replay --db` may replace, and what a failed write leaves.

use std::fs;

use crate::fixture::{Sandbox, root};

const EXPORTS: [&str; 3] = ["json", "csv", "c"];
const RUN: [&str; 4] = ["run", "reduce_sum shape=2x2 axes=0", "--input", "x.npy"];

/// A folder with a log, its database and a tensor.
fn with_inputs() -> Sandbox {
    let sandbox = Sandbox::new();
    let log = root().join("tests/fixtures/format-1/program.log");
    sandbox.write("run.log", fs::read(log).unwrap());
    sandbox.run(["replay", "run.log"]).succeeds();
    let header = "{'descr': '<f4', 'fortran_order': False, 'shape': (2, 2), }";
    let header = format!("{header:<117}\n");
    let tensor = [
        &b"\x93NUMPY\x01\x00\x76\x00"[..],
        header.as_bytes(),
        &[0; 16],
    ];
    sandbox.write("x.npy", tensor.concat());
    sandbox
}

/// Each command that writes a file, less that file's name, with a name that suits it.
fn writers() -> Vec<(Vec<&'static str>, &'static str)> {
    let mut writers = vec![
        (vec!["report", "run.log", "--output"], "page"),
        ([&RUN[..], &["--output"]].concat(), "tensor"),
        (vec!["replay", "run.log", "--db"], "database"),
    ];
    writers.extend(
        EXPORTS.map(|format| (vec!["db", "export", "--format", format, "--output"], format)),
    );
    writers
}

#[test]
fn an_output_replaces_its_own_kind_and_no_other() {
    let sandbox = with_inputs();
    sandbox.write("kernel.c", "int main(void) {}\n");
    let write = |args: &[&str], name: &str| sandbox.run(args.iter().chain([&name]));
    for (args, own) in writers() {
        sandbox.write(own, "");
        write(&args, own).succeeds();
        write(&args, own).succeeds();
        assert!(fs::read(sandbox.path(own)).unwrap().len() > 100);
    }
    let names = writers().into_iter().map(|(_, name)| name);
    for name in names.chain(["kernel.c", "./run.log", "x.npy"]) {
        let before = fs::read(sandbox.path(name)).unwrap();
        for (args, _) in writers().iter().filter(|(_, own)| *own != name) {
            write(args, name).refuses(name);
            assert_eq!(fs::read(sandbox.path(name)).unwrap(), before);
        }
    }
    for format in EXPORTS {
        let printed = sandbox.run(["db", "export", "--format", format]).stdout;
        assert_eq!(sandbox.read(format), printed);
    }
}

#[test]
#[cfg(unix)]
fn links_lead_to_their_file_and_standard_output_is_a_stream() {
    let sandbox = with_inputs();
    fs::hard_link(sandbox.path("x.npy"), sandbox.path("hard.npy")).unwrap();
    for (link, file) in [("soft.npy", "x.npy"), ("report.html", "new.html")] {
        std::os::unix::fs::symlink(file, sandbox.path(link)).unwrap();
    }
    for link in ["hard.npy", "soft.npy"] {
        let args = RUN.iter().copied().chain(["--output", link]);
        sandbox.run(args).refuses("is an input");
    }
    sandbox.run(["report", "run.log"]).succeeds();
    let streamed = sandbox.run(["report", "run.log", "--output", "/dev/stdout"]);
    assert_eq!(streamed.succeeds().stdout, sandbox.read("new.html"));
}

#[test]
#[cfg(unix)]
fn a_report_that_fails_leaves_the_earlier_one_whole() {
    use crate::fixture::{KERNTUNE, Ran};
    let sandbox = with_inputs();
    sandbox.write("report.html", "<!doctype html>earlier");
    let files = || sandbox.path("").read_dir().unwrap().count();
    let before = files();
    for name in ["report.html", "new.html"] {
        // The limit on a file's size stands in for a full disk.
        let limit = ["-c", "trap '' XFSZ; ulimit -f 1; exec \"$@\"", "sh"];
        let report = [KERNTUNE, "report", "run.log", "--output", name];
        Ran::of(sandbox.program("sh").args(limit).args(report)).refuses("cannot write");
    }
    assert_eq!(sandbox.read("report.html"), "<!doctype html>earlier");
    assert_eq!(files(), before);
}
