# Runs at installation. Copies MPICH's launcher, and what it and the `installed` files load, from
# `environment` to the folder `runtime`. They find each other there by the relative search paths
# that conda gave them.
if(POLICY CMP0207)
  cmake_policy(SET CMP0207 NEW)
endif()
file(REAL_PATH "${environment}" environment)

function(bundle file folder)
  cmake_path(GET file FILENAME name)
  file(REAL_PATH "${file}" source)
  set(destination "${CMAKE_INSTALL_PREFIX}/${runtime}/${folder}")
  file(INSTALL "${source}" DESTINATION "${destination}" RENAME "${name}" USE_SOURCE_PERMISSIONS
       MESSAGE_NEVER)
  if(CMAKE_INSTALL_DO_STRIP)
    execute_process(COMMAND "${strip}" "$ENV{DESTDIR}${destination}/${name}"
                    COMMAND_ERROR_IS_FATAL ANY)
  endif()
endfunction()

set(launcher "${environment}/bin/mpiexec.hydra" "${environment}/bin/hydra_pmi_proxy")
foreach(program IN LISTS launcher)
  bundle("${program}" bin)
endforeach()

# UCX loads its transports for InfiniBand, RoCE and memory between processes when it starts.
file(GLOB transports "${environment}/lib/ucx/libuct_*.so.0")
list(FILTER transports EXCLUDE REGEX "_(cuda|gda)\\.so")
foreach(transport IN LISTS transports)
  bundle("${transport}" lib/ucx)
endforeach()

file(GET_RUNTIME_DEPENDENCIES MODULES ${installed} ${launcher} ${transports}
     RESOLVED_DEPENDENCIES_VAR libraries
     UNRESOLVED_DEPENDENCIES_VAR from_the_site
     CONFLICTING_DEPENDENCIES_PREFIX conflicts
     PRE_EXCLUDE_REGEXES "^lib(cuda|cudart|cublas|cudnn|nccl|nvrtc|nvidia)")
foreach(name IN LISTS conflicts_FILENAMES)
  list(APPEND libraries ${conflicts_${name}})
endforeach()
foreach(library IN LISTS libraries)
  file(REAL_PATH "${library}" source)
  cmake_path(IS_PREFIX environment "${source}" is_ours)
  if(is_ours)
    bundle("${library}" lib)
  endif()
endforeach()
message(STATUS "Installing: ${CMAKE_INSTALL_PREFIX}/${runtime}")
