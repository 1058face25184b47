# Both open their peer at run time, so they build anywhere.
foreach(peer mpi nccl)
  add_executable(roundel-vs-${peer} versus_${peer}.c ${peer}_library.c)
  target_link_libraries(roundel-vs-${peer} PRIVATE roundel_harness)
endforeach()
target_link_libraries(roundel-vs-mpi PRIVATE roundel_reduce)

add_executable(roundel-simulate simulate/main.c simulate/simulation.c)
target_link_libraries(roundel-simulate PRIVATE roundel_algo roundel_reduce roundel_base
                                               roundel_harness)

add_executable(roundel-delay-line delay_line.c)
target_link_libraries(roundel-delay-line PRIVATE roundel_harness)

add_executable(roundel-federated-rank federated_rank.c)
target_link_libraries(roundel-federated-rank PRIVATE roundel_harness)

add_library(all_reduce_loop MODULE all_reduce_loop.c)
target_link_libraries(all_reduce_loop PRIVATE roundel)

add_executable(roundel-soak soak.c)
target_link_libraries(roundel-soak PRIVATE roundel_harness)

add_executable(roundel-time-recorder recorder.c ${PROJECT_SOURCE_DIR}/src/join/ledger.c)
target_link_libraries(roundel-time-recorder PRIVATE roundel_base)
