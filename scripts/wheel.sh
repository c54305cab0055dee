#!/usr/bin/env bash
# Packs the Python package and all that scripts/install.sh installs for it into a wheel.
#
#   scripts/wheel.sh [FOLDER]     build/dist by default
#
# It builds first, unless COVEY_BUILD names a finished build to pack.
set -euo pipefail
# shellcheck source=scripts/environment.sh
source "$(dirname "${BASH_SOURCE[0]}")/environment.sh"
folder=$(realpath -m -- "${1:-$COVEY_ROOT/build/dist}")
if [[ -v COVEY_BUILD ]]; then COVEY_BUILD=$(realpath -- "$COVEY_BUILD"); fi
cd "$COVEY_ROOT"

ensure_environment python/environment.yml .env-wheel
rm -f "$folder"/covey-*.whl
.env-wheel/bin/python -I -m hatchling build --target wheel --directory "$folder"
