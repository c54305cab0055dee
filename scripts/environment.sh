# shellcheck shell=bash
# Makes the conda-forge environments that live inside the checkout. Source this file, then call
#
#   ensure_environment FILE PREFIX
#
# Both paths are relative to the checkout or absolute. Nothing is activated: callers run programs
# from PREFIX/bin. A PREFIX that is a symbolic link is used as it is, so checkouts can share one.

COVEY_ROOT=$(cd -P "$(dirname "${BASH_SOURCE[0]}")/.." && pwd -P)

ensure_environment() (
  cd "$COVEY_ROOT" || exit
  # micromamba takes a prefix without a slash for a name and puts it somewhere else.
  local file=$1 prefix=$2
  [[ $prefix == /* ]] || prefix=$COVEY_ROOT/$prefix
  if [[ -L $prefix && -d $prefix ]]; then exit 0; fi

  # Two scripts started together take turns, where the file system has locks.
  exec 9<"$file" || exit
  flock 9 2>/dev/null || true

  # The stamp is written last, so an interrupted run starts over. It holds the prefix too, because
  # an environment stops working when its folder is moved.
  local stamp=$prefix/made-from wanted
  wanted=$(echo "# $prefix" && cat "$file")
  if [[ -f $stamp && $(<"$stamp") == "$wanted" ]]; then exit 0; fi

  local manager
  if ! manager=$(find_conda_manager); then
    export MAMBA_ROOT_PREFIX=$COVEY_ROOT/.env-micromamba
    manager=$MAMBA_ROOT_PREFIX/bin/micromamba
    [[ -x $manager ]] || fetch_micromamba "$manager" || exit
  fi

  echo "Installing $file into ${prefix#"$COVEY_ROOT/"}/ with ${manager##*/} (only once) ..." >&2
  if [[ -d $prefix ]]; then rm -f "$stamp" && rm -rf "$prefix"; fi
  if ! run_conda_manager "$manager" env create --prefix "$prefix" --file "$file" 9<&-; then
    echo "error: ${manager##*/} could not install $file. It needs to reach conda-forge;" \
      "on a cluster, run this on a login node." >&2
    exit 1
  fi
  echo "$wanted" >"$stamp"
)

# Prints the path of micromamba, mamba or conda. Where they are shell functions, which a script
# does not inherit, the two variables name the programs behind them.
find_conda_manager() {
  local candidate
  for candidate in micromamba "${MAMBA_EXE:-}" mamba "${CONDA_EXE:-}" conda; do
    if type -P "$candidate"; then return; fi
  done
  return 1
}

# On a terminal the manager shows its progress. In a log, its thousand lines appear only on failure.
run_conda_manager() {
  local -x CONDA_ALWAYS_YES=true MAMBA_ALWAYS_YES=true
  local log
  if [[ -t 2 ]]; then
    "$@" >&2
  elif ! log=$("$@" 2>&1); then
    echo "$log" >&2
    return 1
  fi
}

fetch_micromamba() {
  local target=$1 platform
  platform=linux-$(uname -m)
  local url=https://github.com/mamba-org/micromamba-releases/releases/latest/download
  url+=/micromamba-${platform/x86_64/64}

  echo "Fetching micromamba, since there is no micromamba, mamba or conda here ..." >&2
  mkdir -p "${target%/*}"
  # shellcheck source=scripts/download.sh
  source "$COVEY_ROOT/scripts/download.sh"
  if download "$url" "$target.part" && chmod +x "$target.part" &&
    "$target.part" --version >/dev/null; then
    mv "$target.part" "$target"
  else
    rm -f "$target.part"
    echo "error: could not fetch a working micromamba from $url" >&2
    echo "Put micromamba, mamba or conda on PATH (on a cluster, try 'module avail conda')" \
      "and run this again." >&2
    return 1
  fi
}
