#!/usr/bin/env bash
# Makes small data to try Covey on, from the bundled Fashion-MNIST sample.
set -euo pipefail
# shellcheck source=scripts/environment.sh
source "$(dirname "${BASH_SOURCE[0]}")/../scripts/environment.sh"

if (($# != 2)) || [[ $1 != @(photos|scans|regression|segmentation|series|volumes) ]]; then
  echo "usage: $0 photos|scans FOLDER, or regression|segmentation|series|volumes FILE.npz" >&2
  exit 2
fi
ensure_environment tests/environment.yml .env-test # for NumPy, h5py and Pillow
exec "$COVEY_ROOT/.env-test/bin/python" -I "$COVEY_ROOT/examples/make_data.py" "$@"
