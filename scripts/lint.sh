#!/usr/bin/env bash
# Runs every linter on the files given, or on all that git does not ignore. It changes nothing:
# .env-lint/bin/clang-format -i and .env-lint/bin/ruff format mend the formatting.
set -euo pipefail
# shellcheck source=scripts/environment.sh
source "$(dirname "${BASH_SOURCE[0]}")/environment.sh"

files=()
for argument in "$@"; do
  if [[ ! -f $argument ]]; then
    echo "error: $argument is not a file. Usage: scripts/lint.sh [FILE...]" >&2
    exit 2
  fi
  files+=("$(realpath --relative-to "$COVEY_ROOT" "$argument")")
done
cd "$COVEY_ROOT"
if (($# == 0)); then
  listed=$(git ls-files --cached --others --exclude-standard)
  mapfile -t files <<<"$listed"
fi

ensure_environment .ci/environment.yml .env-lint
export PATH=$COVEY_ROOT/.env-lint/bin:$PATH
unset PYTHONPATH PYTHONHOME
failed=()

# lint PATTERN COMMAND...: runs the command on the files whose paths match the extended glob.
lint() {
  local pattern=$1 file matching=()
  shift
  for file in "${files[@]}"; do
    # shellcheck disable=SC2053
    if [[ -f $file && $file == $pattern ]]; then matching+=("$file"); fi
  done
  if ((${#matching[@]} == 0)); then return; fi
  echo "$*: ${#matching[@]} files"
  "$@" "${matching[@]}" || failed+=("$1")
}

# With --quiet, --strict would see no warning.
build_site() { NO_MKDOCS_2_WARNING=1 mkdocs build --strict; }

tidy() {
  if [[ ! -f build/compile_commands.json ]]; then scripts/build.sh || return; fi
  python -I scripts/tidy.py "$@"
}

lint '*.@(h|hpp|cpp|cu|cuh)' clang-format --dry-run --Werror
lint '@(*.sh|*.sbatch|.ci/run)' shellcheck --external-sources
lint '*.py' ruff check --quiet
lint '*.py' ruff format --quiet --diff
lint '!(*/test_*|*/conftest.py|!(*.py))' mypy --strict --no-error-summary
lint '@(docs/*|mkdocs.yml)' build_site
lint '*.cpp' tidy

if ((${#failed[@]} > 0)); then
  echo "error: findings from ${failed[*]}" >&2
  exit 1
fi
