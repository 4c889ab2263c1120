//! The job-array script, on a real Slurm of two nodes.
#![cfg(unix)]

use std::collections::BTreeSet;

use crate::fixture::{KERNTUNE, Ran, SMALL, Sandbox, record, root};

/// What each session starts with.
const PRELUDE: &str = r#"
set -eu
await() { for _ in $(seq 1200); do "$@" && return; sleep 0.1; done; echo "gave up on: $*" >&2; exit 1; }
is_idle() { [ -z "$(squeue --noheader)" ]; }
trap 'cat slurm-*.out kerntune.shards/*/merge.out >&2 || true' EXIT
"#;

/// Submits three shards, and kills and requeues the last twice: once on its node, and once to the other.
const REQUEUE: &str = r#"
verdicts() { cat kerntune.shards/"$job"/2.*.log* 2>/dev/null | grep -c '^Verdict' || true; }
has_finished() { [ "$(verdicts)" -ge "$1" ]; }
is() { [ "$(squeue --noheader --jobs "${job}_2" --format %T)" = "$1" ]; }

job=$(sbatch --parsable --array=0-2 "$1" layers.txt --trials 8)
for goes in back away; do
    await has_finished $(($(verdicts) + 2))
    node=$(squeue --noheader --jobs "${job}_2" --format %N)
    scontrol requeuehold "${job}_2"
    await is PENDING
    [ $goes = back ] || node=$([ "$node" = n1 ] && echo n2 || echo n1)
    # A node refuses a launch from the second in which it killed the job.
    scontrol update JobId="${job}_2" ReqNodeList="$node" StartTime=now+2
    scontrol release "${job}_2"
done
await is_idle
echo "$(verdicts)" $(ls kerntune.shards/"$job" | grep -c '^2\..*\.log')
"#;

/// A folder with so many workloads in `layers.txt`, and a database of one other.
fn sandbox_with(layers: usize) -> Sandbox {
    let sandbox = Sandbox::new();
    let lines: String = (1..=layers)
        .map(|layer| format!("pool_max shape=1x16x16x{} kernel=3\n", 16 + layer))
        .collect();
    sandbox.write("layers.txt", lines);
    sandbox.store([record(SMALL)]);
    sandbox
}

/// Runs a session of the shell, whose `$1` is the script, beside a cluster with these further settings.
fn on_cluster(sandbox: &Sandbox, settings: &str, session: &str) -> Ran {
    let mut cluster = sandbox.program(root().join("slurm/two-nodes.sh"));
    cluster
        .args(["bash", "-c", &format!("{PRELUDE}{session}"), "bash"])
        .arg(root().join("slurm/tune.sbatch"))
        .env("SLURM_EXTRA_CONF", settings)
        .env("KERNTUNE", KERNTUNE);
    Ran::of(&mut cluster).succeeds()
}

#[test]
#[ignore = "needs root and Slurm, which .ci/setup/debian.sh installs"]
fn the_merge_runs_where_a_time_limit_is_demanded_and_task_0_is_cancelled() {
    let sandbox = sandbox_with(6);
    let session = r#"
        job=$(sbatch --parsable --hold --time=5 --array=0-2 "$1" layers.txt --trials 2)
        scancel "${job}_0"
        scontrol release "$job" || true
        await is_idle
        test -e kerntune.shards/"$job"/merge.out
    "#;
    on_cluster(&sandbox, "JobSubmitPlugins=require_timelimit", session);
    for (shard, status) in [("0/3", 1), ("1/3", 0), ("2/3", 0)] {
        let lookup = ["lookup", "layers.txt", "--strict", "--shard", shard];
        sandbox.run(lookup).exits(status);
    }
}

#[test]
#[ignore = "needs root and Slurm, which .ci/setup/debian.sh installs"]
fn the_merge_asks_for_the_arrays_qos_and_if_it_is_refused_the_tasks_merge() {
    let sandbox = sandbox_with(6);
    // A QOS takes an accounting database, so the tasks get the variable and a strict `sbatch` instead.
    let session = r#"
        mkdir bin
        printf '#!/bin/sh\necho "$@" >asked; exit 1\n' >bin/sbatch
        chmod +x bin/sbatch
        SLURM_JOB_QOS=short PATH=$PWD/bin:$PATH "$(command -v sbatch)" --time=7 --array=0-2 "$1" layers.txt --trials 2
        await is_idle
    "#;
    on_cluster(&sandbox, "", session).says("each task merges");
    let asked = sandbox.read("asked");
    assert!(
        asked.contains("--qos=short") && asked.contains("--time=7:00"),
        "{asked}"
    );
    sandbox
        .run(["lookup", "layers.txt", SMALL, "--strict"])
        .succeeds();
}

#[test]
#[ignore = "needs root and Slurm, which .ci/setup/debian.sh installs"]
fn a_requeued_task_resumes_and_the_merge_has_every_workload_once() {
    let sandbox = sandbox_with(45);
    let ran = on_cluster(&sandbox, "", REQUEUE);
    assert_eq!(
        ran.stdout, "15 2\n",
        "the last shard finishes each workload once, in one log for each node:\n{}",
        ran.stderr
    );

    let rows = sandbox.json(["db", "list"]);
    let workloads: BTreeSet<_> = rows.iter().map(|row| row["workload"].as_str()).collect();
    assert_eq!(
        (
            workloads.len(),
            sandbox.read("kerntune.ron").lines().count()
        ),
        (46, 47)
    );
    sandbox.run(["lookup", "layers.txt", "--strict"]).succeeds();
}
