#!/usr/bin/env bash
# Packs Covey, its libraries and its mpirun into one archive that runs wherever it is unpacked, on
# any Linux with glibc 2.28 or later. NVIDIA's libraries and libpmix come from the site.
#
#   scripts/archive.sh [FILE]     build/covey.tar.xz by default
#
# It builds first, unless COVEY_BUILD names a finished build to pack. XZ_OPT sets the compression.
set -euo pipefail
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd -P)
archive=$(realpath -m -- "${1:-$root/build/covey.tar.xz}")

stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
"$root/scripts/install.sh" "$stage/covey"
XZ_OPT=${XZ_OPT:--T0 --x86 --lzma2} tar -c --xz --owner 0 --group 0 -C "$stage" covey >"$archive"
echo "Wrote $archive ($(du -h "$archive" | cut -f 1)); it unpacks to covey/bin/covey."
