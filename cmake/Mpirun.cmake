# covey_write_mpirun(file launcher)
# Writes the script that starts MPI's launcher. `launcher` is a word of the shell, with its quotes.
function(covey_write_mpirun file launcher)
  configure_file(${PROJECT_SOURCE_DIR}/cmake/mpirun-template.sh ${file} @ONLY FILE_PERMISSIONS
                 OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)
endfunction()

if(MPIEXEC_EXECUTABLE)
  string(REPLACE "'" "'\\''" launcher "${MPIEXEC_EXECUTABLE}")
  covey_write_mpirun(${PROJECT_BINARY_DIR}/bin/mpirun "'${launcher}'")
endif()
