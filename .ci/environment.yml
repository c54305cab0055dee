# The linters. scripts/lint.sh makes this environment in .env-lint/.
name: covey-lint
channels:
  - conda-forge
  - nodefaults
dependencies:
  - clang-tools=22  # another release formats differently and knows other checks
  - clang-22  # its built-in headers, which clang-tidy needs
  - llvm-openmp  # an omp.h that clang can parse
  - shellcheck
  - ruff=0.16
  - mypy=2.3
  - mkdocs-material
  - numpy  # for its type annotations
