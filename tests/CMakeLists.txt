find_library(CMOCKA_LIBRARY cmocka)
if(NOT CMOCKA_LIBRARY)
  message(FATAL_ERROR "The tests need cmocka. `make deps` installs it.")
endif()

# A test that cannot run on this machine exits with 77, which CTest reports as skipped.
function(roundel_add_test name)
  add_test(NAME ${name} COMMAND ${ARGN})
  set_tests_properties(${name} PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT 900
                                          ENVIRONMENT ROUNDEL_INTERFACE=lo
                                          ENVIRONMENT_MODIFICATION ROUNDEL_TRACE_DIR=set:off)
endfunction()

# Only `make test-slow` runs these.
function(roundel_add_slow_test name)
  roundel_add_test(${name} ${ARGN} CONFIGURATIONS slow)
  set_tests_properties(${name} PROPERTIES LABELS slow)
endfunction()

# For an AMD GPU. A build without kernels for one has no such tests.
function(roundel_add_hip_test name)
  if(HIP_ARCHITECTURES)
    roundel_add_test(${name}.hip ${ARGN})
    set_tests_properties(${name}.hip PROPERTIES LABELS hip RESOURCE_LOCK gpu)
  endif()
endfunction()

# Put before a test's command, this runs it on the first of four hosts made of namespaces.
set(on_four_hosts ${PROJECT_SOURCE_DIR}/bench/hosts.sh 4)

set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)
foreach(folder reduce device algo unit actor fabric ranks cli hosts federated nccl vendor hip simulation trace starvation fuzz package python checks)
  add_subdirectory(${folder})
endforeach()
