add_library(algo_verifier STATIC bounds.c links.c loans.c machine.c memory.c problem.c symbols.c
                                 verifier.c)
target_include_directories(algo_verifier PUBLIC ../unit)
target_link_libraries(algo_verifier PUBLIC roundel_algo roundel_reduce roundel_base
                                           ${CMOCKA_LIBRARY})

foreach(test proofs rejections choices)
  add_executable(algo_${test} ${test}.c)
  target_link_libraries(algo_${test} PRIVATE algo_verifier)
  # The verifier has one thread, so ThreadSanitizer would take minutes and could find nothing.
  if(NOT ROUNDEL_SANITIZE MATCHES thread)
    roundel_add_test(algo.${test} algo_${test})
  endif()
endforeach()

# Worked by hand. A hop is 2 + 10 + 2 us. A message of 30,000 B adds 10 us on the wire, and each of
# the two operands 3 us. Among 2^16 hosts, a barrier is 16 hops.
roundel_add_test(algo.simulated_pair roundel-simulate -n 2 --per-host 1 --bytes 30000)
roundel_add_test(algo.simulated_barrier roundel-simulate -n 65536 --per-host 1 --collective barrier)
set_tests_properties(algo.simulated_pair PROPERTIES PASS_REGULAR_EXPRESSION "direct: 30\\.0 us")
set_tests_properties(algo.simulated_barrier PROPERTIES
                     PASS_REGULAR_EXPRESSION "doubling: 224\\.0 us")
