#!/usr/bin/env bash
# Fetches a full data set into data/NAME/, which `covey train --data` reads as it is.
#
#   data/fetch.sh [fashion-mnist|mnist]     (default: fashion-mnist)
set -euo pipefail
data=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
# shellcheck source=scripts/download.sh
source "$data/../scripts/download.sh"

files=({train,t10k}-{images-idx3,labels-idx1}-ubyte.gz)
name=${1:-fashion-mnist}
case $name in
  fashion-mnist)
    url=http://fashion-mnist.s3-website.eu-central-1.amazonaws.com
    debian_package=dataset-fashion-mnist
    # Debian compresses the publisher's files anew, so these sums are of the unpacked bytes.
    reader="zcat"
    sums=(c59f468a2f672dc815687fe0f83887768d799fd8a3f3276145d20f83aa44d888
      bad3541b69d912435c50bb6ba87bec294ff4f6a2e1246121d8633921760443d9
      5b4141f0afbad91edebe8549f8fcffe087ea10ca49f1dbef5c9a5cd8815ce37b
      0402a96d92fd2663957122ceb108a494c5af83dab82d92729df917d7dec38c34)
    ;;
  mnist)
    url=https://storage.googleapis.com/cvdf-datasets/mnist
    debian_package=
    reader="cat"
    sums=(440fcabf73cc546fa21475e81ea370265605f56be210a4024d2ca8f203523609
      3552534a0a558bbed6aed32b30c495cca23d567ec52cac8be1a0730e8010255c
      8d422c7b0a1c1c79245a5bcf07fe86e33eeafee792b84584aec276f5a2dbc4e6
      f7ae60f92e00ec6debd23a6088c31dbd2371eca3ffa0defaefb259924204aec6)
    ;;
  *)
    echo "usage: data/fetch.sh [fashion-mnist|mnist]" >&2
    exit 2
    ;;
esac
target=$data/$name

# verify FOLDER: succeeds if it holds all four files, each with its SHA-256.
verify() {
  local i sum
  for i in "${!files[@]}"; do
    sum=$("$reader" "$1/${files[i]}" 2>/dev/null | sha256sum) || true
    if [[ ${sum%% *} != "${sums[i]}" ]]; then
      echo "${files[i]} does not have the SHA-256 ${sums[i]}" >&2
      return 1
    fi
  done
}

# Unpacks the package without installing it, which needs no root.
from_debian() {
  [[ -n $debian_package ]] && type -P apt-get >/dev/null || return
  echo "Fetching Debian's $debian_package ..."
  (cd "$staging" && apt-get download "$debian_package") &>/dev/null &&
    dpkg -x "$staging"/*.deb "$staging/package" &&
    mv "$staging/package/usr/share/datasets/$name"/*.gz "$staging" &&
    verify "$staging"
}

from_publisher() {
  local file
  echo "Fetching from $url ..."
  for file in "${files[@]}"; do download "$url/$file" "$staging/$file" || return; done
  verify "$staging"
}

if verify "$target" 2>/dev/null; then
  echo "$target is already complete."
  exit
fi

staging=$(mktemp -d "$data/.fetch-XXXXXX")
trap 'rm -rf "$staging"' EXIT
if ! from_debian && ! from_publisher; then
  echo "error: could not fetch $name. On a machine that reaches $url," \
    "download ${files[*]}, and copy them into $target." >&2
  exit 1
fi
mkdir -p "$target"
mv "${files[@]/#/$staging/}" "$target"
echo "Fetched and checked. Train on it with --data $target"
