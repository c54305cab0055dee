#!/usr/bin/env bash
# Learns which pixels of a picture are shoes, and which are clothes.
# The one argument is the folder to work in.
set -euo pipefail
# shellcheck source=examples/prepare.sh
source "$(dirname "${BASH_SOURCE[0]}")/prepare.sh"
prepare segmentation "$@"

mpirun -n 2 covey train --model unet --data data.npz --out run --loss dice+cross-entropy \
  --optimizer adam --lr 0.003 --schedule poly --batch-size 8 --epochs 3 --augment flip --monitor dice
covey predict run --best --data data.npz --out masks.h5
