# These try the scripts of .ci/ on small trees of their own, so a sanitizer has nothing to add.
if(ROUNDEL_SANITIZE)
  return()
endif()

find_package(Python3 3.10 REQUIRED COMPONENTS Interpreter)

foreach(check interface layers)
  roundel_add_test(checks.${check} ${Python3_EXECUTABLE} -B
                   ${CMAKE_CURRENT_SOURCE_DIR}/test_${check}.py)
  set_tests_properties(checks.${check} PROPERTIES ENVIRONMENT
                       PYTHONPATH=${PROJECT_SOURCE_DIR}/tests/cli:${PROJECT_SOURCE_DIR}/.ci)
endforeach()
