#!/usr/bin/env bash
# Builds Covey in Release into build/, with the toolchain and libraries of environment.yml.
#
#   scripts/build.sh           the program and the unit tests
#   scripts/build.sh covey     only build/bin/covey, its plug-ins and build/bin/mpirun
#
# CMAKE_BUILD_PARALLEL_LEVEL sets the number of compile jobs. COVEY_PRESET picks another preset of
# CMakePresets.json, which builds into build-PRESET/.
set -euo pipefail
# shellcheck source=scripts/environment.sh
source "$(dirname "${BASH_SOURCE[0]}")/environment.sh"
cd "$COVEY_ROOT"

preset=${COVEY_PRESET:-release}
folder=build-$preset
folder=${folder%-release}

# One job a core, as far as the memory of the machine and of a container around it allows.
compile_jobs() {
  local mib_per_job=1500 cores mib limit
  cores=$(env -u OMP_NUM_THREADS -u OMP_THREAD_LIMIT nproc)
  mib=$(awk '/^MemAvailable:/ { print int($2 / 1024) }' /proc/meminfo)
  limit=$(cat /sys/fs/cgroup/memory.max 2>/dev/null || true)
  if [[ $limit =~ ^[0-9]+$ ]] && ((limit >> 20 < mib)); then mib=$((limit >> 20)); fi
  local fitting=$((mib < mib_per_job ? 1 : mib / mib_per_job))
  echo $((fitting < cores ? fitting : cores))
}

configure() {
  local options=(--preset "$preset") log
  # A cache older than the environment remembers libraries that may be gone.
  if [[ .env/made-from -nt $folder/CMakeCache.txt ]]; then options+=(--fresh); fi
  if ! log=$(cmake "${options[@]}" 2>&1); then
    echo "$log" >&2
    return 1
  fi
}

ensure_environment environment.yml .env
ensure_environment environment-matio.yml .env-matio

# An active conda environment or a loaded module would mix its own compilers and libraries in.
unset CC CXX CFLAGS CXXFLAGS CPPFLAGS LDFLAGS CPATH CPLUS_INCLUDE_PATH C_INCLUDE_PATH LIBRARY_PATH \
  LD_LIBRARY_PATH CMAKE_PREFIX_PATH PKG_CONFIG_PATH CONDA_PREFIX CONDA_BUILD_SYSROOT \
  MPI_HOME MPI_ROOT I_MPI_ROOT HDF5_ROOT HDF5_DIR
export PATH=$COVEY_ROOT/.env/bin:$PATH
export CMAKE_BUILD_PARALLEL_LEVEL=${CMAKE_BUILD_PARALLEL_LEVEL:-$(compile_jobs)}
export NINJA_STATUS='[%f/%t, %es] '

configure
cmake --build --preset "$preset" ${1:+--target} "$@"
