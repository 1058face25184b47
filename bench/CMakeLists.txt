# Both open their peer at run time, so they build anywhere.
foreach(peer mpi nccl)
  add_executable(roundel-vs-${peer} versus_${peer}.c ${peer}_library.c)
  target_link_libraries(roundel-vs-${peer} PRIVATE roundel_harness)
endforeach()
