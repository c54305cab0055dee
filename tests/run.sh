#!/usr/bin/env bash
# Builds everything, then runs the unit tests and the system tests.
# Extra arguments go to pytest, with paths taken from the top of the checkout:
#
#   tests/run.sh -k resume
#   tests/run.sh tests/system/test_errors.py
set -euo pipefail
# shellcheck source=scripts/environment.sh
source "$(dirname "${BASH_SOURCE[0]}")/../scripts/environment.sh"
cd "$COVEY_ROOT"

scripts/build.sh
ensure_environment tests/environment.yml .env-test

PATH=$COVEY_ROOT/.env/bin:$PATH ctest --preset release
# -I keeps the packages of the user and of an active environment out.
.env-test/bin/python -I -m pytest "$@"
