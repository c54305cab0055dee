#!/usr/bin/env bash
# Learns where a garment lies in a picture, and how many pixels it covers.
# The one argument is the folder to work in.
set -euo pipefail
# shellcheck source=examples/prepare.sh
source "$(dirname "${BASH_SOURCE[0]}")/prepare.sh"
prepare regression "$@"

mpirun -n 2 covey train --model small-vgg --data data.npz --out run --standardize \
  --optimizer adam --lr 0.0003 --schedule cosine --batch-size 32 --epochs 6
covey predict run --data data.npz --out predictions.csv
head -4 predictions.csv
