#!/usr/bin/env bash
# Strong and weak scaling over the job's nodes, as scaling-JOB.csv. Arguments go to covey bench:
#
#   sbatch --nodes 16 benchmarks/scaling.sbatch --model resnet20 --momentum 0.9
#
# BATCH is the global batch of strong scaling, and the batch per node of weak scaling. COVEY names
# the program if it is neither on PATH nor in ./build/bin.
#
#SBATCH --job-name=covey-scaling
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=2
#SBATCH --cpus-per-task=2
#SBATCH --time=00:30:00
set -euo pipefail
PATH=$PATH:$PWD/build/bin
keys=(ranks threads images_per_second step_ms exchange_ms peak_rss_mib)

# measure KIND NODES BATCH ARGUMENTS...: prints one row.
measure() {
  local row="$1,$2,$3" figures key
  figures=$(srun --mpi="${SLURM_MPI_TYPE:-pmix}" --cpus-per-task="${SLURM_CPUS_PER_TASK:-1}" \
    --nodes="$2" --ntasks=$(($2 * SLURM_NTASKS_PER_NODE)) \
    "${COVEY:-covey}" bench "${@:4}" --batch-size "$3" --json)
  for key in "${keys[@]}"; do
    [[ $figures =~ \"$key\":([-+.e0-9]+) ]]
    row+=,${BASH_REMATCH[1]}
  done
  echo "$row"
}

{
  (IFS=, && echo "scaling,nodes,batch_size,${keys[*]}")
  for ((nodes = 1; nodes < 2 * SLURM_JOB_NUM_NODES; nodes *= 2)); do
    used=$((nodes < SLURM_JOB_NUM_NODES ? nodes : SLURM_JOB_NUM_NODES))
    measure strong $used "${BATCH:-128}" "$@"
    measure weak $used $((${BATCH:-128} * used)) "$@"
  done
} >"scaling-$SLURM_JOB_ID.csv"
