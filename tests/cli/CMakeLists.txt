add_executable(cli_placement placement.c)
target_link_libraries(cli_placement PRIVATE roundel_harness ${CMOCKA_LIBRARY})
roundel_add_test(cli.placement cli_placement)

# The programs again, on an all-reduce that goes wrong: their checks have to notice.
add_executable(roundel-faulty faulty.c)
target_link_libraries(roundel-faulty PRIVATE roundel_commands)
add_executable(example-train-faulty faulty.c)
target_link_libraries(example-train-faulty PRIVATE example_train_objects)
foreach(program roundel-faulty example-train-faulty)
  target_link_options(${program} PRIVATE LINKER:--wrap=rdl_all_reduce)
endforeach()

# As built without hwloc and jansson: these two objects take the place of the harness's own.
add_executable(roundel-bare ${PROJECT_SOURCE_DIR}/cli/launch/placement.c
                            ${PROJECT_SOURCE_DIR}/cli/measure/json.c)
target_link_libraries(roundel-bare PRIVATE roundel_commands)

add_library(mock_nccl MODULE mock_nccl.c)
target_link_libraries(mock_nccl PRIVATE roundel)
set_target_properties(mock_nccl PROPERTIES C_VISIBILITY_PRESET default
                                           LIBRARY_OUTPUT_DIRECTORY ${CMAKE_RUNTIME_OUTPUT_DIRECTORY})

find_package(Python3 3.10 REQUIRED COMPONENTS Interpreter)

function(add_cli_test name file)
  roundel_add_test(cli.${name} ${Python3_EXECUTABLE} -B ${CMAKE_CURRENT_SOURCE_DIR}/${file} ${ARGN})
  set_tests_properties(cli.${name} PROPERTIES ENVIRONMENT BUILD_DIR=${PROJECT_BINARY_DIR})
endfunction()

foreach(suite run info examples nccl)
  add_cli_test(${suite} test_${suite}.py)
endforeach()
add_cli_test(bench test_bench.py OnTheHost BadInput)
add_cli_test(bench.streams test_bench.py InStreamOrder)
add_cli_test(bench.cuda test_bench.py OnCuda)
set_tests_properties(cli.bench.cuda PROPERTIES LABELS cuda RESOURCE_LOCK gpu)

# A sanitizer would report on the MPI's own leaks and races, and cannot be preloaded into a shell.
if(NOT ROUNDEL_SANITIZE)
  add_cli_test(run.nccl test_run_nccl.py)
  add_cli_test(mpi test_mpi.py WithMpi)
  add_cli_test(compare test_compare.py)
endif()
add_cli_test(mpi.arguments test_mpi.py BadInput)
