#!/usr/bin/env bash
# Runs covey on CPU nodes, and requeues itself until the work is done:
#
#   sbatch --nodes 4 jobs/cpu.sbatch train --model resnet20 --data images.h5 --out runs/first
#
# Options given to sbatch override those below. One task per socket, with that socket's cores, is a
# good start. COVEY names the program if it is neither on PATH nor in ./build/bin.
#
#SBATCH --job-name=covey
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=2
#SBATCH --cpus-per-task=2
#SBATCH --time=04:00:00
#SBATCH --signal=USR1@120
#SBATCH --requeue
#SBATCH --open-mode=append
PATH=$PATH:$PWD/build/bin
if [[ ${1:-} == -* ]]; then set -- train "$@"; fi

# Without RDMA, UCX's memory hooks only delay the start. This runs on the job's first node.
[[ -e /dev/infiniband ]] || export UCX_MEM_EVENTS=${UCX_MEM_EVENTS-no}

# srun does not inherit the CPUs per task from sbatch.
srun --mpi="${SLURM_MPI_TYPE:-pmix}" --cpus-per-task="${SLURM_CPUS_PER_TASK:-1}" \
  "${COVEY:-covey}" "$@" &
step=$!

# A signal to this shell asks the ranks for a checkpoint. It also ends a wait, so wait again.
trap 'kill -USR1 $step' USR1 TERM INT
while kill -0 $step 2>/dev/null; do wait $step; done
wait $step
status=$?

# 75 means stopped with a checkpoint. A job that was cancelled is no longer running, and stays so.
if ((status == 75)) && [[ $(squeue -h -j "$SLURM_JOB_ID" -o %T) == *RUNNING* ]]; then
  scontrol requeue "$SLURM_JOB_ID"
fi
exit $status
