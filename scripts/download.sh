# shellcheck shell=bash
# download URL FILE: fetches with curl or wget, whichever is installed. Source this file.

download() {
  local url=$1 file=$2
  if type -P curl >/dev/null; then
    curl --fail --silent --show-error --location --connect-timeout 20 --retry 2 \
      --output "$file" "$url"
  elif type -P wget >/dev/null; then
    wget --no-verbose --timeout 20 --tries 3 --output-document "$file" "$url"
  else
    echo "error: downloading needs curl or wget" >&2
    return 1
  fi
}
