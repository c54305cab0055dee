#!/usr/bin/env bash
# Throws 1,000 faults at Covey, under mpirun and on Slurm clusters in namespaces of this machine.
# It needs the packages that tests/system/slurm/cluster.sh lists. See --help.
set -euo pipefail
# shellcheck source=scripts/environment.sh
source "$(dirname "${BASH_SOURCE[0]}")/environment.sh"

"$COVEY_ROOT/scripts/build.sh" >&2
ensure_environment tests/environment.yml .env-test
if [[ ${1-} == feeding ]]; then
  exec "$COVEY_ROOT/.env-test/bin/python" -E -s "$COVEY_ROOT/tests/system/soak_feeding.py" "${@:2}"
fi
exec "$COVEY_ROOT/.env-test/bin/python" -E -s "$COVEY_ROOT/tests/system/soak.py" "$@"
