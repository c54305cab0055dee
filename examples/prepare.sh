# shellcheck shell=bash
# What the examples share. `prepare TASK [FOLDER]` puts covey and mpirun on the path, goes to the
# folder, by default runs/TASK, and writes data.npz there.

# shellcheck source=scripts/environment.sh
source "$(dirname "${BASH_SOURCE[0]}")/../scripts/environment.sh"

prepare() {
  if ! type -P covey >/dev/null; then
    "$COVEY_ROOT/scripts/build.sh" covey
    PATH=$COVEY_ROOT/build/bin:$PATH
  fi
  mkdir -p "${2:-$COVEY_ROOT/runs/$1}"
  cd "${2:-$COVEY_ROOT/runs/$1}" || return
  "$COVEY_ROOT/examples/data.sh" "$1" data.npz
}
