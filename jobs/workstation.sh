#!/usr/bin/env bash
# Runs covey on this machine, with one rank per GPU, or without GPUs one per socket:
#
#   jobs/workstation.sh train --model small-vgg --data images.h5 --out runs/first
#
# RANKS sets another count, and COVEY another program. Ctrl-C writes a checkpoint, and the same
# command again continues.
set -euo pipefail
here=$(cd -P "$(dirname "${BASH_SOURCE[0]}")" && pwd)
if [[ ${1:-} == -* ]]; then set -- train "$@"; fi

# This script lies in jobs/ of a checkout, or in share/covey/jobs/ of an installation.
if ! covey=$(PATH=$here/../build/bin:$here/../../../bin:$PATH type -P "${COVEY:-covey}"); then
  echo "error: cannot find ${COVEY:-covey}; build it with scripts/build.sh, or set COVEY" >&2
  exit 2
fi

count_gpus() {
  if [[ -v CUDA_VISIBLE_DEVICES ]]; then
    tr , '\n' <<<"$CUDA_VISIBLE_DEVICES" | grep -c '^[^-]'
  else
    nvidia-smi --list-gpus 2>/dev/null | grep -c '^GPU'
  fi
}

count_sockets() {
  sort -u /sys/devices/system/cpu/cpu[0-9]*/topology/physical_package_id | wc -l
}

ranks=${RANKS:-$(count_gpus)} || ranks=$(count_sockets)
# One rank transfers nothing, so UCX's memory hooks would only delay its start.
if [[ $ranks == 1 ]]; then UCX_MEM_EVENTS=${UCX_MEM_EVENTS-no} exec "$covey" "$@"; fi
exec "${covey%/*}/mpirun" -n "$ranks" "$covey" "$@"
