#!/usr/bin/env bash
# Runs the fuzzers of tests/fuzz under AddressSanitizer and UndefinedBehaviorSanitizer.
#
#   scripts/fuzz.sh               each for two minutes
#   scripts/fuzz.sh 600 npy idx   these for ten minutes each
#
# What they learn stays in build-fuzz/corpus, and an input that fails goes to build-fuzz/findings.
set -euo pipefail
# shellcheck source=scripts/environment.sh
source "$(dirname "${BASH_SOURCE[0]}")/environment.sh"
cd "$COVEY_ROOT"

seconds=${1:-120}
names=("${@:2}")
if ((${#names[@]} == 0)); then mapfile -t names < <(basename -s _fuzzer.cpp tests/fuzz/*_fuzzer.cpp); fi

# The linters bring clang and libFuzzer, and the tests the programs that write the first inputs.
ensure_environment .ci/environment.yml .env-lint
ensure_environment tests/environment.yml .env-test
COVEY_PRESET=fuzz scripts/build.sh "${names[@]/%/_fuzzer}"
.env-test/bin/python -I tests/fuzz/seeds.py build-fuzz/corpus
if [[ " ${names[*]} " == *" onnx "* ]]; then
  ensure_environment tests/interop/environment.yml .env-interop
  PYTHONPATH=tests/system .env-interop/bin/python tests/interop/write_fuzz_seeds.py build-fuzz/corpus/onnx
fi
mkdir -p build-fuzz/findings
export TMPDIR=/dev/shm  # most of them write each input to a file

for name in "${names[@]}"; do
  log=build-fuzz/$name.log
  if ! "build-fuzz/tests/fuzz/${name}_fuzzer" "build-fuzz/corpus/$name" -max_total_time="$seconds" \
    -timeout=20 -artifact_prefix="build-fuzz/findings/$name-" >"$log" 2>&1; then
    tail -n 60 "$log" >&2
    exit 1
  fi
  echo "$name: $(tail -n 1 "$log")"
done
