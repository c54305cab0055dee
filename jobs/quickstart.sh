#!/usr/bin/env bash
# Builds Covey, then trains a small network on two ranks on the bundled Fashion-MNIST sample.
# Extra arguments go to `covey train`; --overwrite starts over.
set -euo pipefail
caller=$(pwd -P)
cd -P "$(dirname "${BASH_SOURCE[0]}")/.."

data=data/fashion-mnist-sample.h5
run=runs/quickstart
recipe=(--model small-vgg --epochs 5 --lr 0.02 --momentum 0.9 --schedule cosine)
train=(build/bin/mpirun -n 2 build/bin/covey train "${recipe[@]}" --data "$data" --out "$run")
# Ranks write to a pipe of mpirun's, so they cannot see the terminal for themselves.
if [[ -t 1 ]]; then train+=(--progress bar); fi

scripts/build.sh covey
printf '\n$ %s\n' "${train[*]}${*:+ $*}"
"${train[@]}" "$@"

printf '\nWhat to try next:\n\n'
if [[ $caller != "$PWD" ]]; then printf '  cd %q\n\n' "$PWD"; fi
cat <<EOF
  # Score the model, write its predictions, list its layers
  build/bin/covey eval $run --data $data
  build/bin/covey predict $run --data $data --out $run/predictions.csv
  build/bin/covey summary --model small-vgg

  # Train on all 60,000 images
  data/fetch.sh fashion-mnist
  build/bin/mpirun -n 2 build/bin/covey train --data data/fashion-mnist --out runs/fashion-mnist \\
    ${recipe[*]}

  # See every option
  build/bin/covey train --help
EOF
