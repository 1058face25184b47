# No layer: this sees the public header only, and links the shared library as any client does.
add_library(nccl SHARED about.c calls.c config.c finish.c gpu.c group.c job.c members.c memory.c preload.c
                        record.c refusals.c report.c start.c)
target_link_libraries(nccl PRIVATE roundel Threads::Threads ${CMAKE_DL_LIBS})
set_target_properties(nccl PROPERTIES SOVERSION 2
                                      LIBRARY_OUTPUT_DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/roundel)
# Symbolic: a process may hold NVIDIA's library too, and our own calls must not end up there.
target_link_options(nccl PRIVATE LINKER:-z,nodelete LINKER:-Bsymbolic-functions)
