if(NOT TARGET federated_messages)
  return() # this build has no federated mode
endif()

add_executable(federated_client test_client.c)
target_link_libraries(federated_client PRIVATE ranks_harness)

roundel_add_test(spec.federated federated_client "spec.*")
roundel_add_test(federated.client federated_client "federated.*" "^*.five_seconds_late/*")
roundel_add_slow_test(federated.late_server federated_client "*.five_seconds_late/*")
roundel_add_test(spec.federated.cuda federated_client --cuda "spec.*")
roundel_add_test(federated.client.cuda federated_client --cuda "federated.*")
set_tests_properties(spec.federated.cuda federated.client.cuda PROPERTIES LABELS cuda
                     RESOURCE_LOCK gpu)

find_package(Python3 3.10 REQUIRED COMPONENTS Interpreter)
set(python ${Python3_EXECUTABLE} -B)
foreach(suite server connections)
  roundel_add_test(federated.${suite} ${python} ${CMAKE_CURRENT_SOURCE_DIR}/test_${suite}.py)
endforeach()
roundel_add_slow_test(federated.xgboost ${PROJECT_SOURCE_DIR}/bench/hosts.sh 1 ${python}
                      ${CMAKE_CURRENT_SOURCE_DIR}/test_xgboost.py)
set_property(TEST federated.server federated.connections federated.xgboost APPEND PROPERTY
             ENVIRONMENT BUILD_DIR=${PROJECT_BINARY_DIR}
                         PYTHONPATH=${PROJECT_SOURCE_DIR}/bench:${PROJECT_SOURCE_DIR}/tests/cli)
