#!/usr/bin/env bash
# Builds everything, then runs the unit tests and the system tests. With --interop it runs the tests
# against PyTorch, ONNX Runtime and TensorBoard instead, which install 2 GB and fetch a ResNet. With
# --scripts it runs those of users' own scripts, which install the newest PyTorch and TensorFlow.
# Other arguments go to pytest, with paths taken from the top of the checkout:
#
#   tests/run.sh -k resume
#   tests/run.sh tests/system/test_errors.py
#   tests/run.sh --interop -k onnx
#   tests/run.sh -n 0 -x                    one test at a time, instead of two
set -euo pipefail
# shellcheck source=scripts/environment.sh
source "$(dirname "${BASH_SOURCE[0]}")/../scripts/environment.sh"
cd "$COVEY_ROOT"

scripts/build.sh

# A test's ranks take all the cores that they see, so more tests at once would only crowd them.
workers=2

# Python's -I keeps the packages of the user and of an active environment out.
if [[ ${1:-} == --interop || ${1:-} == --scripts ]]; then
  suite=${1#--}
  ensure_environment "tests/$suite/environment.yml" ".env-$suite"
  ".env-$suite/bin/python" -I -m pytest -n "$workers" -o "testpaths=tests/$suite" "${@:2}"
else
  ensure_environment tests/environment.yml .env-test
  PATH=$COVEY_ROOT/.env/bin:$PATH ctest --preset release
  .env-test/bin/python -I -m pytest -n "$workers" "$@"
fi
