//! Help, completions, colour and pipes.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use crate::fixture::{KERNTUNE, Ran, Sandbox};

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
