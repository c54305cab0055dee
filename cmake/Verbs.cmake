# An installation's MPI loads the libibverbs.so.1 that is bundled with it. NCCL asks for
# libibverbs.so instead. If it got the site's, the cards' drivers would still register with the
# bundled one, and NCCL would find no card. So the bundle has a library of that name, which is empty
# but brings in the bundled one and all of its drivers. Links would not do: a wheel cannot hold them.
file(GLOB drivers ${COVEY_BUNDLE_FROM}/lib/libibverbs/*.so)
add_library(covey_verbs SHARED ${PROJECT_BINARY_DIR}/generated/precompiled.cpp)
target_link_options(covey_verbs PRIVATE LINKER:--no-as-needed)
target_link_libraries(covey_verbs PRIVATE ${COVEY_BUNDLE_FROM}/lib/libibverbs.so.1 ${drivers})
set_target_properties(covey_verbs PROPERTIES OUTPUT_NAME ibverbs
                                             LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bundled)
covey_install(covey_verbs ${runtime}/lib)
