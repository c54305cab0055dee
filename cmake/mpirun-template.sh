#!/bin/sh
# The mpirun that matches Covey's MPI. A link would not do: launchers find their helpers by their name.

may_use_rdma() {
  # With a list of hosts, or in salloc's shell, this may be a login node that lacks what the ranks have.
  case " $* " in *" -f "* | *" -H "* | *-host* | *-machinefile*) return 0 ;; esac
  if [ -n "${SLURM_JOB_ID-}" ] && [ -z "${SLURMD_NODENAME-}" ]; then return 0; fi
  [ -e /dev/infiniband ]
}

# UCX's hooks on mmap delay the start of every process, and only RDMA gains from them.
may_use_rdma "$@" || export UCX_MEM_EVENTS="${UCX_MEM_EVENTS-no}"
exec @launcher@ "$@"
