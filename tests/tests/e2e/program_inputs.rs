//! The ways in which a knob reaches a program, and a file as its result.

use crate::fixture::Sandbox;

#[test]
fn a_variable_reaches_the_build_and_the_run_and_stays_out_of_the_files() {
    let sandbox = Sandbox::new();
    sandbox.write("build.sh", "echo \"echo built=$K\" > $1");
    sandbox.write(
        "run.sh",
        "echo PIN=$PIN; [ $K = 3 ] && exit 1; sh $1; echo ran=$K",
    );
    let tune = "tune k --knob k=1..3 --build 'sh build.sh {exe}' --run 'sh run.sh {exe}' --env K={k} --maximize built";
    let tuned = sandbox.object(&format!("{tune} --env PIN=73915284 --log run.log"));
    assert_eq!([&tuned["value"], &tuned["metrics"]["ran"]], [2.0, 2.0]);
    assert!(!(sandbox.read("run.log") + &sandbox.read("kerntune.ron")).contains("73915284"));

    let lookup = tune.replacen("tune", "lookup", 1);
    assert_eq!(
        sandbox.object(&format!("{lookup} --env PIN=73915284"))["match"],
        "exact"
    );
    assert_eq!(
        sandbox.object(&format!("{lookup} --env PIN=1"))["match"],
        "default"
    );
    sandbox
        .line("tune k --knob k=1,2 --run 'K={k} ./k'")
        .refuses("Write --env K=");
    sandbox
        .line("tune k --knob k=1,2 --run 'true {k}' --env K={j}")
        .refuses("--env: nothing fills {j}");
}

#[test]
fn make_must_build_anew_only_for_a_variable_that_it_reads() {
    let sandbox = Sandbox::new();
    sandbox.write("k.c", "#include <stdio.h>\n#include <stdlib.h>\nint main(void) { printf(\"size=%s\\n\", getenv(\"SIZE\")); }");
    sandbox.write("Makefile", "k: k.c\n\t$(CC) $(CFLAGS) k.c -o k\n");
    let tune = "tune mine --knob k=3,1,2 --build make --run ./k --minimize size --env SIZE={k}";
    assert_eq!(sandbox.object(tune)["value"], 1.0);
    sandbox
        .line(&format!("{tune} --env CFLAGS={{defines}}"))
        .refuses("make -B");
}

#[test]
fn a_template_becomes_a_file_of_its_own_or_stands_in_for_the_user_s() {
    let sandbox = Sandbox::new();
    sandbox.write("k.json.in", "{\"size\": {k}, \"keys\": {n}}\n");
    sandbox.write("show.sh", "case $1 in *k.json) cat $1;; esac");
    let tune = "tune 'k n=7' --knob k=3,1,2 --minimize size";
    let tuned = sandbox.object(&format!(
        "{tune} --config k.json.in --run 'sh show.sh {{config}}'"
    ));
    assert_eq!([&tuned["value"], &tuned["metrics"]["keys"]], [1.0, 7.0]);

    sandbox.write("config.h", "the user's own");
    sandbox.write("config.h.in", "#define SIZE {k}\n");
    sandbox.write("k.c", "#include <stdio.h>\n#include \"config.h\"\nint main(void) { printf(\"size=%d\\n\", SIZE); }");
    sandbox.write("Makefile", "k: k.c config.h\n\t$(CC) k.c -o k\n");
    let tuned = sandbox.object(&format!(
        "{tune} --config config.h.in=config.h --build make --run ./k"
    ));
    assert_eq!(tuned["value"], 1.0);
    assert_eq!(sandbox.read("config.h"), "the user's own");
    assert!(!sandbox.path("config.h.kerntune-saved").exists());

    let lookup = "lookup 'k n=7' --minimize size";
    let text = sandbox
        .line(&format!("{lookup} --config config.h.in --format config"))
        .succeeds()
        .stdout;
    assert_eq!(text, "#define SIZE 1\n");
    sandbox.write("config.h", text);
    assert_eq!(sandbox.object(lookup)["match"], "exact");
    sandbox.write("config.h.in", "#define SIZE (2 * {k})\n");
    assert_eq!(sandbox.object(lookup)["match"], "default");
    sandbox
        .line(&format!("{tune} --config k.json.in --run true"))
        .refuses("would change nothing");
}

fn npy(numbers: &[f32]) -> Vec<u8> {
    let header = format!(
        "{{'descr': '<f4', 'fortran_order': False, 'shape': ({},), }}",
        numbers.len()
    );
    let start = [
        b"\x93NUMPY\x01\x00\x76\x00",
        format!("{header:117}\n").as_bytes(),
    ]
    .concat();
    start
        .into_iter()
        .chain(numbers.iter().flat_map(|number| number.to_le_bytes()))
        .collect()
}

#[test]
fn a_file_is_checked_as_an_array_or_as_bytes_and_an_old_one_never_passes() {
    let sandbox = Sandbox::new();
    sandbox.write("4.npy", npy(&[1.0, 2.0, 3.0]));
    sandbox.write("3.npy", npy(&[1.0, 2.0000002, 3.0]));
    sandbox.write("2.npy", npy(&[1.0, 2.0, 3.5]));
    for (name, text) in [("4.txt", "abc"), ("3.txt", "abc"), ("2.txt", "abd")] {
        sandbox.write(name, text);
    }
    // With 1 it writes nothing, and so leaves the file of the run before.
    sandbox.write("k.sh", "[ $1 = 1 ] || cp $1.$2 out; echo size=$1");
    for (kind, error) in [
        ("npy", "3.5 in the place of 3.0 at index 2"),
        ("txt", "other bytes"),
    ] {
        let flags =
            format!("'k kind={kind}' --knob k=4,3,1,2 --run 'sh k.sh {{k}} {{kind}}' --result out");
        let tuned = sandbox.object(&format!("tune {flags} --minimize size"));
        assert_eq!([&tuned["schedule"]["k"], &tuned["failed"]], [3, 2]);
        assert_eq!(tuned["unchecked"], false);
        sandbox
            .line(&format!("check {flags}"))
            .exits(1)
            .says(error)
            .says("did not write its result");
        sandbox
            .line(&format!("check {flags} --schedule k=3"))
            .succeeds();
        sandbox
            .line(&format!("check {flags} --schedule k=2"))
            .exits(1);
        sandbox
            .line(&format!(
                "check {flags} --schedule k=2 --reference 'cp 2.{kind} out'"
            ))
            .succeeds();
    }
}

#[test]
fn a_program_s_own_result_can_be_left_unchecked() {
    let sandbox = Sandbox::new();
    let tune = "tune k --knob k=3,1,2 --run 'echo result={k} size={k}' --minimize size";
    assert_eq!(sandbox.object(tune)["failed"], 2);
    let tuned = sandbox.object(&format!("{tune} --no-check"));
    assert_eq!([&tuned["value"], &tuned["metrics"]["result"]], [1.0, 1.0]);
    assert_eq!(tuned["unchecked"], true);
}
