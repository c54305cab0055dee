#!/usr/bin/env bash
# Builds Covey, installs PyTorch and TensorFlow inside the checkout, and compares their speed.
# See benchmarks/README.md, or pass --help.
set -euo pipefail
# shellcheck source=scripts/environment.sh
source "$(dirname "${BASH_SOURCE[0]}")/../scripts/environment.sh"

"$COVEY_ROOT/scripts/build.sh" covey >&2
ensure_environment benchmarks/environment.yml .env-peers
ensure_environment benchmarks/environment-tensorflow.yml .env-peers-tensorflow
exec "$COVEY_ROOT/.env-peers/bin/python" -E -s "$COVEY_ROOT/benchmarks/compare.py" "$@"
