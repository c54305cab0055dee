# Each part uses only parts above it.
covey_part(base LIBRARIES ZLIB::ZLIB)
covey_part(cluster USES base LIBRARIES MPI::MPI_CXX hwloc::hwloc Threads::Threads)
