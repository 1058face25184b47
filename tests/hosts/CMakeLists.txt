if(NOT TARGET OpenSSL::SSL)
  return() # this build has no network
endif()

add_executable(hosts_stepper stepper.c)
target_link_libraries(hosts_stepper PRIVATE roundel)

find_package(Python3 3.10 REQUIRED COMPONENTS Interpreter)

# KIND is "test" or "slow_test". WRAPPER goes before Python, and the classes to run after the file.
function(add_hosts_test kind name wrapper file)
  cmake_language(CALL roundel_add_${kind} hosts.${name} ${wrapper} ${Python3_EXECUTABLE} -B
                 ${CMAKE_CURRENT_SOURCE_DIR}/${file} ${ARGN})
  set_tests_properties(hosts.${name} PROPERTIES ENVIRONMENT
                       "BUILD_DIR=${PROJECT_BINARY_DIR};PYTHONPATH=${PROJECT_SOURCE_DIR}/tests/cli")
endfunction()

add_hosts_test(test admission "" test_admission.py)
add_hosts_test(test meeting "${on_four_hosts}" test_hosts.py Meeting OneHost Endings)
add_hosts_test(test mpi "${on_four_hosts}" test_launchers.py Mpi)
add_hosts_test(slow_test silence "${on_four_hosts}" test_hosts.py Silence)
add_hosts_test(slow_test slurm "${on_four_hosts}" test_launchers.py Slurm)
add_hosts_test(slow_test torchrun "${on_four_hosts}" test_launchers.py Torchrun)
add_hosts_test(slow_test benchmarks "" test_benchmarks.py)
