#!/usr/bin/env bash
# Checks the CUDA backend on this node's GPUs, in under 10 minutes, and ends with one table.
# It runs from a built checkout or from the unpacked archive, and leaves its logs in ./gpu-check.*/.
#
#   jobs/gpu-check.sh [MODEL [BATCH [SECONDS]]]     what to time alone; resnet20 128 5 by default
#
# PYTHON names an interpreter that has PyTorch, and COVEY_BIN the folder that holds covey.
set -uo pipefail
model=${1:-resnet20} batch=${2:-128} seconds=${3:-5}
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd -P)
bin=$root/build/bin
if [[ $root == */share/covey ]]; then bin=${root%/share/covey}/bin; fi
bin=${COVEY_BIN:-$bin}
data=$root/data/fashion-mnist-sample.h5
logs=$(mktemp -d "$PWD/gpu-check.XXXX") || exit
readonly deadline=570 skipped=77 stopped=75 timed_out=124
table=() failures=0

# Without ReLU and max pooling, whose kinks would make two devices' rounding grow from step to step.
cat >"$logs/smooth.toml" <<EOF
layers = [
  { type = "conv", filters = 8, kernel = 5, stride = 4, padding = "same", bias = false },
  { type = "batch_norm", activation = "silu" },
  { type = "conv", filters = 16, kernel = 3, padding = 1, activation = "tanh" },
  { type = "avg_pool", kernel = 2 },
  { type = "flatten" },
  { type = "dropout", rate = 0.1 },
  { type = "dense", units = "classes" },
]
EOF
recipe=(--model "$logs/smooth.toml" --data "$data" --epochs 1 --steps-per-epoch 20 --batch-size 16
  --lr 0.02 --momentum 0.9 --augment 'flip,crop' --log-every 1 --threads 1)

# Runs a command in the time that is left.
bounded() {
  local left=$((deadline - SECONDS))
  if ((left <= 0)); then echo "no time is left for $1" >&2 && return $timed_out; fi
  timeout --kill-after 5 "$left" "$@"
}

# train RUN RANKS OPTION...
train() {
  bounded "$bin/mpirun" -n "$2" "$bin/covey" train "${recipe[@]}" --out "$logs/$1" "${@:3}" >&2
}

# values KEY: the numbers that JSON on standard input gives for keys that match.
values() { grep -oE "\"$1\": ?[^,}]+" | sed 's/.*: \?//'; }

# Every step's loss, and the validation loss, which also depends on the running statistics.
losses() { values '(val_)?loss' <"$logs/$1/metrics.jsonl"; }

# agree RUN OTHER TOLERANCE
agree() {
  paste <(losses "$1") <(losses "$2") | awk -v tolerance="$3" '
    NF != 2 || $1 !~ /^[0-9]/ { broken = 1 }
    { gap = ($1 > $2 ? $1 - $2 : $2 - $1) / $2; if (gap > worst) worst = gap }
    END {
      printf "losses differ by %.1e, limit %s", worst, tolerance
      exit broken || NR < 21 || worst > tolerance + 0
    }'
}

# ---- The checks. Each prints its line's details, and sends the rest to standard error.

kernel_tests() {
  if [[ ! -x $bin/covey-gpu-tests ]]; then echo "$bin has no covey-gpu-tests" && return 1; fi
  bounded "$@" "$bin/covey-gpu-tests" --gtest_brief=1 | tee "$logs/kernels.txt" >&2 || return
  ! grep -q SKIPPED "$logs/kernels.txt" && grep -oP 'PASSED  \] \K[1-9]\d* tests?' "$logs/kernels.txt"
}

# as_cpu RUN TOLERANCE RANKS OPTION...
as_cpu() { train "$1" "$3" --device cuda "${@:4}" && agree "$1" cpu "$2"; }

# repeats RUN OPTION...
repeats() { train "$1" 1 --device cuda --precision bf16 "${@:2}" && agree "$1" bf16 0; }

with_nccl() {
  train nccl 2 --device cuda --exchange nccl 2>&1 | tee "$logs/nccl.txt" >&2
  local status=$?
  if grep -q 'ranks share' "$logs/nccl.txt"; then echo "needs two GPUs" && return $skipped; fi
  ((status == 0)) && agree nccl cpu 1e-4
}

resumes() {
  train resumed 1 --device cuda --stop-at-step 10
  (($? == stopped)) && train resumed 2 --device cpu && agree resumed cpu 1e-4
}

exact() {
  train exact-1 1 --device cuda --exact=4 && train exact-2 2 --device cuda --exact=4 &&
    agree exact-2 exact-1 0
}

throughput() {
  bounded "$bin/covey" bench --device cuda --precision bf16 --model "$model" --batch-size "$batch" \
    --momentum 0.9 --seconds "$seconds" --json | values images_per_second |
    awk '{ printf "%.0f images/s", $1 }'
}

# A node that misses a target is slow, but not wrong.
beside_pytorch() {
  local python=${PYTHON:-python3}
  bounded "$python" -c 'import sys, torch; sys.exit(not torch.cuda.is_available())'
  case $? in
    0) bounded "$python" -B "$root/benchmarks/peers/pytorch_gpu.py" "$1" --covey "$bin/covey" ;;
    "$timed_out") return $timed_out ;;
    *) echo "$python has no PyTorch with CUDA" && return $skipped ;;
  esac
}

sanitized() {
  if ! type -P compute-sanitizer >&2; then echo "not on PATH" && return $skipped; fi
  # Each kernel is instrumented, so one precision is all that there is time for.
  GTEST_FILTER='*/bf16' kernel_tests compute-sanitizer --tool memcheck --error-exitcode 1
}

# check NAME COMMAND...
check() {
  local name=$1 log=$logs/${1//[^[:alnum:]]/-}.log details verdict
  echo "[${SECONDS}s] $name"
  details=$("${@:2}" 2>"$log")
  case $? in
    0) verdict=pass ;;
    "$skipped") verdict=skipped ;;
    *) verdict=FAIL details="${details:+$details; }see ${log#"$PWD"/}" failures=$((failures + 1)) ;;
  esac
  table+=("$(printf '%-28s %-8s %s' "$name" "$verdict" "$details")")
}

# Without a GPU nothing below means anything, and Covey says best why there is none.
train first 1 --device cuda --stop-at-step 1 2>"$logs/first.log"
if (($? == 2)); then cat "$logs/first.log" >&2 && exit 2; fi
grep '^device' "$logs/first.log"

check "kernel tests" kernel_tests
check "1 rank, on the CPU" train cpu 1 --device cpu
check "1 rank, fp32" as_cpu fp32 1e-4 1
check "1 rank, tf32" as_cpu tf32 4e-3 1 --precision tf32
check "1 rank, bf16" as_cpu bf16 2e-2 1 --precision bf16
check "the same again" repeats again
check "the same with --recompute" repeats recomputed --recompute on
check "2 ranks, through the host" as_cpu host 1e-4 2 --exchange allreduce
check "2 ranks, sharded" as_cpu sharded 1e-4 2 --exchange sharded
check "2 ranks, nccl" with_nccl
check "resumed on the CPU" resumes
check "--exact on 1 and 2 ranks" exact
check "$model, batch $batch, bf16" throughput
check "compute-sanitizer" sanitized
for network in resnet20 unet-3d resnet50; do
  check "$network beside PyTorch" beside_pytorch "$network"
done

printf '\n'
printf '%s\n' "${table[@]}"
((failures == 0))
