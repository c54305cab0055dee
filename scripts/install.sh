#!/usr/bin/env bash
# Installs Covey, its libraries and its mpirun in a folder that can be moved to any Linux with glibc
# 2.28 or later. NVIDIA's libraries and libpmix come from the site.
#
#   scripts/install.sh PREFIX
#
# It builds first, unless COVEY_BUILD names a finished build to install.
set -euo pipefail
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd -P)
prefix=${1:?usage: scripts/install.sh PREFIX}

[[ -v COVEY_BUILD ]] || "$root/scripts/build.sh"
"$root/.env/bin/cmake" --install "${COVEY_BUILD:-$root/build}" --strip --prefix "$prefix" >/dev/null
if [[ ! -d $prefix/lib/covey/runtime ]]; then
  echo "error: this build uses libraries from outside .env, so it cannot be packed" >&2
  exit 1
fi
