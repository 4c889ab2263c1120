//! The job-array script, on a real Slurm of two nodes.

use std::collections::BTreeSet;

use crate::fixture::{KERNTUNE, Ran, SMALL, Sandbox, record, root};

/// Submits three shards, and kills and requeues the last twice: once on its node, and once to the other.
const SESSION: &str = r#"
set -eu
await() { for _ in $(seq 1200); do "$@" && return; sleep 0.1; done; echo "gave up on: $*" >&2; exit 1; }
verdicts() { cat kerntune.shards/"$job"/2.*.log* 2>/dev/null | grep -c '^Verdict' || true; }
has_finished() { [ "$(verdicts)" -ge "$1" ]; }
is() { [ "$(squeue --noheader --jobs "${job}_2" --format %T)" = "$1" ]; }
is_idle() { [ -z "$(squeue --noheader)" ]; }

job=$(sbatch --parsable --array=0-2 "$1" layers.txt --trials 8)
for goes in back away; do
    await has_finished $(($(verdicts) + 2))
    node=$(squeue --noheader --jobs "${job}_2" --format %N)
    scontrol requeuehold "${job}_2"
    await is PENDING
    [ $goes = back ] || node=$([ "$node" = n1 ] && echo n2 || echo n1)
    scontrol update JobId="${job}_2" ReqNodeList="$node" StartTime=now
    scontrol release "${job}_2"
done
await is_idle
cat slurm-*.out kerntune.shards/"$job"/merge.out >&2
echo "$(verdicts)" $(ls kerntune.shards/"$job" | grep -c '^2\..*\.log')
"#;

#[test]
#[ignore = "needs root and Slurm, which .ci/setup/debian.sh installs"]
fn a_requeued_task_resumes_and_the_merge_has_every_workload_once() {
    let sandbox = Sandbox::new();
    let lines: String = (1..=45)
        .map(|layer| format!("pool_max shape=1x24x24x{} kernel=3\n", 16 + layer))
        .collect();
    sandbox.write("layers.txt", lines);
    sandbox.store([record(SMALL)]);
    let mut cluster = sandbox.program(root().join("slurm/two-nodes.sh"));
    cluster
        .args(["bash", "-c", SESSION, "bash"])
        .arg(root().join("slurm/tune.sbatch"))
        .env("KERNTUNE", KERNTUNE);
    let ran = Ran::of(&mut cluster).succeeds();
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
