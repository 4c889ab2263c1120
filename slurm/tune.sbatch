#!/usr/bin/env bash
# Tunes workloads across a job array, one shard a task, and merges the results at the end.
#
#     sbatch --array=0-7 slurm/tune.sbatch model.onnx --threads 4 --budget 1h
#
# The arguments are those of `kerntune tune`, less --db, --log, --shard, --skip and --resume.
# KERNTUNE names the program (default: kerntune), and KERNTUNE_DB the database (default: kerntune.ron).
#
#SBATCH --job-name=kerntune
#SBATCH --nodes=1
#SBATCH --exclusive
#SBATCH --requeue
#SBATCH --open-mode=append
set -euo pipefail
shopt -s nullglob

kerntune=${KERNTUNE:-kerntune}
db=${KERNTUNE_DB:-kerntune.ron}
job=${SLURM_ARRAY_JOB_ID:?submit this script with sbatch --array=0-N}
shard=$((SLURM_ARRAY_TASK_ID - SLURM_ARRAY_TASK_MIN))
shards=$SLURM_ARRAY_TASK_COUNT
if ((SLURM_ARRAY_TASK_MAX - SLURM_ARRAY_TASK_MIN + 1 != shards)); then
    echo "the array's tasks must be consecutive, as in --array=0-7" >&2
    exit 2
fi
folder=${db%.ron}.shards/$job
mkdir -p "$folder"

# Merges the shards into the database. Locks don't hold on cluster file systems, but mkdir does.
merge() {
    local turn=$db.merging files=("$folder"/*.ron) status=0
    [ -e "${files[0]:-}" ] || return 0
    for _ in $(seq 600); do
        if mkdir -- "$turn" 2>/dev/null; then
            "$kerntune" db merge --db "$db" "${files[@]}" || status=$?
            rmdir -- "$turn"
            return $status
        fi
        # A merge takes seconds, so one this old was killed.
        find "$turn" -maxdepth 0 -mmin +2 -delete 2>/dev/null || true
        sleep 1
    done
    echo "could not make $turn; run: kerntune db merge --db $db $folder/*.ron" >&2
    return 1
}

# The merge is a job of its own, so that it also follows tasks that failed or ran out of time.
# It asks for what the array was granted, as a cluster may demand each of these.
submit_merge() {
    local limit
    limit=$(squeue --noheader --jobs "${job}_$SLURM_ARRAY_TASK_ID" --format %l) || limit=
    printf '#!/usr/bin/env bash\n%s\n%s\nmerge\n' "$(declare -p kerntune db folder)" "$(declare -f merge)" |
        sbatch --parsable --job-name=kerntune-merge --dependency="afterany:$job,singleton" \
            --output="$folder/merge.out" --partition="$SLURM_JOB_PARTITION" --time="${limit:-10}" \
            ${SLURM_JOB_ACCOUNT:+--account="$SLURM_JOB_ACCOUNT"} ${SLURM_JOB_QOS:+--qos="$SLURM_JOB_QOS"}
}

is_merge_waiting() {
    local id
    id=$(cut -d';' -f1 "$folder/merge.id" 2>/dev/null) && [ -n "$id" ] &&
        [ "$(squeue --noheader --jobs "$id" --format %T 2>/dev/null)" = PENDING ]
}

# Whichever task starts first submits it, as any other may be cancelled before it starts.
if mkdir "$folder/merge.claimed" 2>/dev/null && ! submit_merge >"$folder/merge.id"; then
    echo "the merge could not be submitted, so each task merges as it ends" >&2
fi

# No two tasks write one file: each has a copy of the database to itself.
own=$folder/$shard.ron
if [ -s "$db" ] && [ ! -e "$own" ]; then
    rm -f -- "$own.part"
    "$kerntune" db merge --db "$own.part" "$db" >/dev/null
    [ ! -e "$own.part" ] || mv -- "$own.part" "$own"
fi

# A requeued task goes on from its log. On another node it keeps the finished workloads and starts
# the rest afresh, so that no workload is timed on two nodes.
log=$folder/$shard.$SLURMD_NODENAME.log
for other in "$folder/$shard".*.log; do
    [ "$other" = "$log" ] || mv -- "$other" "$other.${SLURM_RESTART_COUNT:-0}"
done
skips=()
for earlier in "$folder/$shard".*.log.[0-9]*; do
    skips+=(--skip "$earlier")
done
"$kerntune" tune "$@" --shard "$shard/$shards" ${skips[@]+"${skips[@]}"} --db "$own" --log "$log" --resume &
tuner=$!

# A signal to this script alone is passed on, and the script outlives it to see to the merge.
trap 'kill -TERM "$tuner" 2>/dev/null || true' TERM INT HUP
status=0
wait "$tuner" || status=$?
while kill -0 "$tuner" 2>/dev/null; do
    wait "$tuner" && status=0 || status=$?
done
is_merge_waiting || merge
exit $status
