#!/usr/bin/env bash
# Builds Covey in Release into build/, with the toolchain and libraries of environment.yml.
#
#   scripts/build.sh           the program and the unit tests
#   scripts/build.sh covey     only build/bin/covey, its plug-ins and build/bin/mpirun
#
# CMAKE_BUILD_PARALLEL_LEVEL sets the number of compile jobs. COVEY_PRESET picks another preset of
# CMakePresets.json, which builds into build-PRESET/. COVEY_CUDA=12, 13 or 13,12 fetches those
# versions of CUDA, as happens by itself on a machine with a driver and no toolkit.
set -euo pipefail
# shellcheck source=scripts/environment.sh
source "$(dirname "${BASH_SOURCE[0]}")/environment.sh"
# shellcheck source=scripts/cuda.sh
source "$COVEY_ROOT/scripts/cuda.sh"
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

# Checkouts that lie side by side share their objects, in ~/.cache/ccache. Precompiled headers are
# cached only with that sloppiness. A home that cannot be written costs only time.
use_ccache() {
  export CMAKE_CXX_COMPILER_LAUNCHER=ccache CMAKE_CUDA_COMPILER_LAUNCHER=ccache
  export CCACHE_BASEDIR=${COVEY_ROOT%/*} CCACHE_NOHASHDIR=1
  export CCACHE_SLOPPINESS=pch_defines,time_macros,include_file_mtime,include_file_ctime
  local cache
  cache=$(ccache --get-config cache_dir)
  if ! mkdir -p "$cache" 2>/dev/null || [[ ! -w $cache ]]; then export CCACHE_DISABLE=1; fi
}

# configure FOLDER [TOOLKIT]
configure() {
  local options=(--preset "$preset" -B "$1" -DCOVEY_CUDA_FROM="${2:-}") cache=$1/CMakeCache.txt log
  # A cache remembers libraries that may be gone, and cannot change its compiler.
  if [[ .env/made-from -nt $cache ]] || ! grep -qsxF "COVEY_CUDA_FROM:PATH=${2:-}" "$cache"; then
    options+=(--fresh)
  fi
  if ! log=$(cmake "${options[@]}" 2>&1); then
    echo "$log" >&2
    return 1
  fi
  if [[ $(cuda_of_driver) ]]; then grep -o 'Building without CUDA.*' <<<"$log" >&2 || true; fi
}

majors=$(cuda_to_fetch)
read -r main_cuda other_cuda <<<"$majors"
ensure_environment environment.yml .env
ensure_environment environment-matio.yml .env-matio

# An active conda environment or a loaded module would mix its own compilers and libraries in.
unset CC CXX CFLAGS CXXFLAGS CPPFLAGS LDFLAGS CPATH CPLUS_INCLUDE_PATH C_INCLUDE_PATH LIBRARY_PATH \
  LD_LIBRARY_PATH CMAKE_PREFIX_PATH PKG_CONFIG_PATH CONDA_PREFIX CONDA_BUILD_SYSROOT \
  MPI_HOME MPI_ROOT I_MPI_ROOT HDF5_ROOT HDF5_DIR
export PATH=$COVEY_ROOT/.env/bin:$PATH
export CMAKE_BUILD_PARALLEL_LEVEL=${CMAKE_BUILD_PARALLEL_LEVEL:-$(compile_jobs)}
use_ccache
export NINJA_STATUS='[%f/%t, %es] '

toolkit=
if [[ $main_cuda ]]; then toolkit=$(fetch_cuda "$main_cuda"); fi
configure "$folder" "$toolkit"
cmake --build "$folder" ${1:+--target} "$@"

# CMake has one CUDA compiler at a time, so a second plug-in takes a build of its own.
rm -f "$folder"/lib/covey/libcovey-cuda-*.so
if [[ $other_cuda ]]; then
  toolkit=$(fetch_cuda "$other_cuda")
  configure "$folder-cuda$other_cuda" "$toolkit"
  cmake --build "$folder-cuda$other_cuda" --target covey_cuda
  cp "$folder-cuda$other_cuda/lib/covey/libcovey-cuda.so" "$folder/lib/covey/libcovey-cuda-$other_cuda.so"
fi
