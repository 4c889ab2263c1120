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

# Locks don't hold on cluster file systems, so each task has a copy of the database to itself.
own=$folder/$shard.ron
if [ -e "$db" ] && [ ! -e "$own" ]; then
    cp -- "$db" "$own.part"
    mv -- "$own.part" "$own"
fi

# The merge is a job of its own, so that it also follows tasks that failed or ran out of time.
if ((shard == 0)) && [ ! -e "$folder/merge.id" ]; then
    merge=$(sbatch --parsable --job-name=kerntune-merge --dependency="afterany:$job,singleton" \
        --output="$folder/merge.out" --partition="$SLURM_JOB_PARTITION" \
        ${SLURM_JOB_ACCOUNT:+--account="$SLURM_JOB_ACCOUNT"} /dev/stdin "$kerntune" "$db" "$folder" <<'MERGE'
#!/bin/sh
exec "$1" db merge --db "$2" "$3"/*.ron
MERGE
    )
    echo "$merge" >"$folder/merge.id"
fi

# A requeued task goes on from its log. On another node it keeps the finished workloads and starts
# the rest afresh, so that no workload is timed on two nodes.
shopt -s nullglob
log=$folder/$shard.$SLURMD_NODENAME.log
for other in "$folder/$shard".*.log; do
    [ "$other" = "$log" ] || mv -- "$other" "$other.${SLURM_RESTART_COUNT:-0}"
done
skips=()
for earlier in "$folder/$shard".*.log.[0-9]*; do
    skips+=(--skip "$earlier")
done
exec "$kerntune" tune "$@" --shard "$shard/$shards" "${skips[@]}" --db "$own" --log "$log" --resume
