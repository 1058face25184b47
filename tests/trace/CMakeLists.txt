add_executable(trace_job job.c)
target_link_libraries(trace_job PRIVATE roundel Threads::Threads)

find_package(Python3 3.10 REQUIRED COMPONENTS Interpreter)

foreach(suite live records made_up)
  roundel_add_test(trace.${suite} ${Python3_EXECUTABLE} -B
                   ${CMAKE_CURRENT_SOURCE_DIR}/test_${suite}.py)
  set_tests_properties(trace.${suite} PROPERTIES ENVIRONMENT
    "BUILD_DIR=${PROJECT_BINARY_DIR};PYTHONPATH=${PROJECT_SOURCE_DIR}/tests/cli:${PROJECT_SOURCE_DIR}/tests/hosts")
endforeach()
