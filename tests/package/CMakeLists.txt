if(NOT TARGET roundel_help)
  return() # this build is not one to install
endif()

find_package(Python3 3.10 REQUIRED COMPONENTS Interpreter)

roundel_add_test(package.help ${Python3_EXECUTABLE} -B ${CMAKE_CURRENT_SOURCE_DIR}/test_help.py)
roundel_add_slow_test(package.install ${Python3_EXECUTABLE} -B
                      ${CMAKE_CURRENT_SOURCE_DIR}/test_install.py)
set_tests_properties(package.help package.install PROPERTIES ENVIRONMENT
                     "BUILD_DIR=${PROJECT_BINARY_DIR};PYTHONPATH=${PROJECT_SOURCE_DIR}/tests/cli")
