//! Help, completions, colour and pipes.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use crate::fixture::{KERNTUNE, Ran, SMALL, Sandbox};

/// The commands that a help page lists.
fn commands(help: &str) -> Vec<&str> {
    let list = help
        .split_once("Commands:\n")
        .map_or("", |(_, rest)| rest)
        .lines()
        .take_while(|line| !line.is_empty());
    let names = list.filter_map(|line| line.strip_prefix("  ")?.split(' ').next());
    names.filter(|name| !["", "help"].contains(name)).collect()
}

#[test]
fn each_command_has_an_example_and_a_completion() {
    let sandbox = Sandbox::new();
    let completions = sandbox.run(["completions", "bash"]).succeeds().stdout;
    let mut pending = vec![Vec::<String>::new()];
    let mut seen = 0;
    while let Some(path) = pending.pop() {
        let help = sandbox
            .run(path.iter().map(String::as_str).chain(["--help"]))
            .succeeds()
            .stdout;
        let examples = help
            .split_once("\nExample")
            .map_or("", |(_, examples)| examples);
        assert!(
            examples.contains(format!("kerntune {}", path.join(" ")).trim_end()),
            "{help}"
        );
        // The parser of flags takes `{n}` for a line break.
        assert!(
            examples
                .split("kerntune")
                .all(|example| !example.contains(" \n")),
            "{help}"
        );
        assert!(path.iter().all(|word| completions.contains(word)));
        pending.extend(
            commands(&help)
                .into_iter()
                .map(|name| [&path[..], &[name.to_owned()]].concat()),
        );
        seen += 1;
    }
    assert!(seen > 10);
}

#[test]
fn help_and_every_table_fit_100_columns() {
    const DENSE: &str = "nn:conv shape=1x6x6x8 filters=8 kernel=3x1 stride=2x1 dilation=2x1 \
        pad=0,0,1,1 groups=2 activation=hard_sigmoid residual=before clamp=-0.125,6.5";
    let sandbox = Sandbox::new();
    sandbox.write("layers.txt", format!("{DENSE}\n{SMALL}\n"));
    sandbox.write("empty.ron", "");
    for line in [
        "--help",
        "tune --help",
        "tune layers.txt --trials 2 --log run.log",
        "lookup layers.txt",
        "lookup layers.txt --threads 2",
        "bench layers.txt --budget 1ms",
        "check layers.txt --sample 1",
        "trials run.log",
        &format!("space '{DENSE}'"),
        "db list",
        "compare empty.ron kerntune.ron --budget 1ms",
    ] {
        let text = sandbox.line(line).succeeds().stdout;
        let widest = text.lines().map(|line| line.chars().count()).max();
        assert!(widest <= Some(100), "{line}:\n{text}");
        assert!(
            line.ends_with("help") || text.contains("clamp=-0.125,6.5"),
            "{text}"
        );
    }
}

#[test]
fn a_closed_pipe_ends_the_command_quietly() {
    let sandbox = Sandbox::new();
    let lines: String = (1..5000)
        .map(|channels| format!("pool_max shape=1x8x8x{channels} kernel=2\n"))
        .collect();
    sandbox.write("many.txt", lines);
    let mut child = sandbox
        .command(["workloads", "many.txt"])
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    BufReader::new(child.stdout.take().unwrap())
        .read_line(&mut String::new())
        .unwrap();
    assert_eq!(
        Ran::from(child.wait_with_output().unwrap())
            .succeeds()
            .stderr,
        ""
    );
}

/// Runs a command whose reader has gone before it starts.
fn unheard(sandbox: &Sandbox, args: &[&str]) -> Ran {
    let (_, writer) = std::io::pipe().unwrap();
    Ran::of(sandbox.command(args).stdout(writer))
}

#[test]
fn a_closed_pipe_changes_no_status() {
    let sandbox = Sandbox::new();
    sandbox.write("kerntune.ron", "KerntuneDatabase(format:1)\n(cut\n");
    let slower = ["--before", "echo time_us=1", "--after", "echo time_us=9"];
    let compare = [
        &["compare", "a n=1", "a n=2", "--fail-on", "slower"],
        &slower[..],
    ]
    .concat();
    for (args, status) in [
        (&["lookup", SMALL][..], 0),
        (&["lookup", SMALL, "--strict"], 1),
        (&["db", "verify"], 1),
        (&compare, 1),
        (&["tune", "a n=1", "--knob", "a=1", "--run", "false {a}"], 1),
    ] {
        unheard(&sandbox, args).exits(status);
        unheard(&sandbox, &[args, &["--json"]].concat()).exits(status);
    }
    // No run could list these 10^15 schedules.
    let knobs = ["a", "b", "c", "d", "e"].map(|name| format!("--knob={name}=1..1000"));
    let list = ["space", "--list"].into_iter();
    let list: Vec<_> = list.chain(knobs.iter().map(String::as_str)).collect();
    unheard(&sandbox, &list).succeeds();
}

#[test]
fn control_characters_in_users_text_are_escaped() {
    const TEXT: &str = "a\x1b]0;b\x07\u{9b}\x7fz";
    let sandbox = Sandbox::new();
    let (workload, tag) = (format!("copy word={TEXT}"), format!("--tag=x={TEXT}"));
    let (knob, flag) = (format!("--knob=k=['{TEXT}']"), format!("--{TEXT}"));
    let mut printed = Vec::new();
    for args in [
        &[
            "tune",
            &workload,
            &tag,
            &knob,
            "--run",
            "echo time_us=1 {k}",
        ][..],
        &["tune", &workload, &knob, "--run", "ls {k}"],
        &["lookup", &workload, &tag],
        &["lookup", &workload, "--strict"],
        &["lookup", SMALL, "--db", TEXT],
        &["lookup", SMALL, "--threads", TEXT],
        &["space", &knob, "--list"],
        &["workloads", &workload],
        &["db", "list"],
        &["db", "export", "--format", "csv"],
        &[&flag],
        &[TEXT],
        &["db", "export"],
    ] {
        let ran = sandbox.run(args);
        let text = ran.stdout.clone() + &ran.stderr;
        assert!(
            !text.contains(|c: char| c.is_control() && c != '\n'),
            "{text:?}"
        );
        assert!(text.contains('z'), "{text:?}");
        printed.push(ran);
    }
    assert_eq!(printed.pop().unwrap().json()[0]["schedule"]["k"], TEXT);
}

#[test]
#[ignore = "needs util-linux's `script` for a terminal"]
fn a_terminal_gets_colour_unless_refused_and_tables_that_fit() {
    let sandbox = Sandbox::new();
    let on_terminal = |no_color: &str| {
        let mut script = sandbox.program("script");
        script.args([
            "-qec",
            "stty cols 70 rows 24; \"$KERNTUNE\" lookup mobilenet_v2",
            "/dev/null",
        ]);
        script
            .env("KERNTUNE", KERNTUNE)
            .env("TERM", "xterm")
            .env_remove("NO_COLOR");
        script.envs((!no_color.is_empty()).then_some(("NO_COLOR", no_color)));
        Ran::of(&mut script).succeeds().stdout
    };
    assert!(on_terminal("").contains('\x1b'));
    let plain = on_terminal("1");
    assert!(
        !plain.contains('\x1b') && plain.lines().all(|line| line.chars().count() <= 70),
        "{plain}"
    );
}
