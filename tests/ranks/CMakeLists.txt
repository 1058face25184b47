set(behaviours communicators groups messages routes requests streams buffers resources results
               deaths mismatches timeouts aborts endings startup shrinks)
if(TARGET OpenSSL::SSL)
  list(APPEND behaviours bridge growth)
endif()
set(suites spec property peers tiers ${behaviours})
set(specs group_identity config all_reduce broadcast all_gather all_gather_v reduce_scatter bitwise
          empty synchronize counts arguments system_error)

list(TRANSFORM suites REPLACE "(.+)" "test_\\1.c" OUTPUT_VARIABLE suite_sources)
add_library(ranks_harness OBJECT
  harness/calls.c harness/check.c harness/coordinate.c harness/cuda_driver.c harness/failure.c
  harness/log.c harness/memory.c harness/network.c harness/proc.c harness/recorder.c
  harness/runner.c harness/supervisor.c harness/worker.c
  property/attempt.c property/float_mode.c property/oracle.c property/trial.c)
target_include_directories(ranks_harness PUBLIC . ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(ranks_harness PUBLIC roundel ${CMOCKA_LIBRARY} Threads::Threads
                                           ${CMAKE_DL_LIBS} m)
add_executable(ranks main.c ${suite_sources})
target_link_libraries(ranks PRIVATE ranks_harness)

list(TRANSFORM suites REPLACE "(.+)" "X(\\1)" OUTPUT_VARIABLE each_suite)
list(JOIN each_suite " " each_suite)
file(CONFIGURE OUTPUT suites.h CONTENT "#define EACH_SUITE ${each_suite}\n")
target_include_directories(ranks PRIVATE ${CMAKE_CURRENT_BINARY_DIR} ${PROJECT_SOURCE_DIR}/src)

function(add_cuda_test name)
  roundel_add_test(${name} ranks --cuda ${ARGN})
  set_tests_properties(${name} PROPERTIES LABELS cuda RESOURCE_LOCK gpu)
  string(REGEX REPLACE "\\.cuda$" "" stem ${name})
  roundel_add_hip_test(${stem} ranks --hip ${ARGN})
endfunction()

foreach(spec IN LISTS specs)
  roundel_add_test(spec.${spec} ranks "spec.${spec}/*")
  add_cuda_test(spec.${spec}.cuda "spec.${spec}/*")
endforeach()

# ThreadSanitizer would spend minutes on the larger jobs, which run the same code.
if(ROUNDEL_SANITIZE STREQUAL thread)
  set(not_larger "^*/[6-9]" "^*/16")
endif()
foreach(place host cpu cpus)
  roundel_add_test(ranks.property.${place} ranks "property.*/${place}/*" "^*.on_pretended_gpus/*"
                   ${not_larger})
  # The longest tests start first.
  set_tests_properties(ranks.property.${place} PROPERTIES COST 30)
endforeach()
add_cuda_test(ranks.property.cuda "property.*" "^*.on_pretended_gpus/*")
roundel_add_slow_test(ranks.property.more ${CMAKE_COMMAND} -E env PROPERTY_SEED=2
                      $<TARGET_FILE:ranks> "property.random_calls*")

# Kernels of pretended GPUs wait for each other, so each thread's stream needs a hardware queue of its
# own. Processes go without, as a GPU has too few queues to give 16 of them as many.
set(queues CUDA_DEVICE_MAX_CONNECTIONS=32)
roundel_add_test(ranks.peers ranks "peers.*" "property.on_pretended_gpus/*/4")
roundel_add_test(ranks.peers.mapped ranks "property.on_pretended_gpus/in_twos/cpu/processes/4")
set_tests_properties(ranks.peers.mapped PROPERTIES ENVIRONMENT PROPERTY_MAP_FIRST=1)
roundel_add_slow_test(ranks.peers.more ranks "property.on_pretended_gpus/*" "^*/4")
add_cuda_test(ranks.peers.cuda "peers.*" "property.on_pretended_gpus/*/threads/*")
set_tests_properties(ranks.peers.cuda PROPERTIES ENVIRONMENT ${queues})
add_cuda_test(ranks.peers.processes.cuda "property.on_pretended_gpus/*/processes/*")

# Most calls of these suites are small, and would all take one shot.
set(failures deaths mismatches aborts timeouts endings shrinks streams buffers)
list(TRANSFORM failures APPEND ".*/cpus/*" OUTPUT_VARIABLE on_cpus)
roundel_add_slow_test(ranks.peers.two_shot ranks ${on_cpus})
roundel_add_slow_test(ranks.peers.off ranks ${on_cpus})
set_tests_properties(ranks.peers.two_shot PROPERTIES ENVIRONMENT ROUNDEL_ALGORITHM=two_shot)
set_tests_properties(ranks.peers.off PROPERTIES ENVIRONMENT ROUNDEL_PEER_ACCESS=off)
add_cuda_test(ranks.peers.failures.cuda "deaths.*/processes/*" "mismatches.*/processes/*"
              "aborts.*/processes/*")
set_tests_properties(ranks.peers.failures.cuda PROPERTIES ENVIRONMENT ROUNDEL_PRETEND_GPUS=2)

set(lengthy buffers.counts_beyond_32_bits/* resources.more_ranks_than_cores/long/*)
list(TRANSFORM lengthy PREPEND ^ OUTPUT_VARIABLE not_lengthy)
roundel_add_slow_test(ranks.lengthy ranks ${lengthy})

foreach(suite IN LISTS behaviours)
  roundel_add_test(ranks.${suite} ranks "${suite}.*" ${not_lengthy})
  add_cuda_test(ranks.${suite}.cuda "${suite}.*")
endforeach()

# With one hardware queue, a stream that waits holds up every other stream of its process.
add_cuda_test(ranks.one_queue.cuda "streams.*" "messages.*" "groups.*" "aborts.*")
set_tests_properties(ranks.one_queue.cuda PROPERTIES ENVIRONMENT CUDA_DEVICE_MAX_CONNECTIONS=1)
if(HIP_ARCHITECTURES)
  set_tests_properties(ranks.one_queue.hip PROPERTIES ENVIRONMENT GPU_MAX_HW_QUEUES=1)
endif()

include(networks.cmake)
