#!/bin/sh
# The mpirun that matches Covey's MPI, wherever the installation has been moved.
exec "$(dirname "$(readlink -f "$0")")/../lib/covey/runtime/bin/mpiexec.hydra" "$@"
