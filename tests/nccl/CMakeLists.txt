roundel_add_test(nccl.exports ${CMAKE_CURRENT_SOURCE_DIR}/exports.sh $<TARGET_FILE_DIR:nccl>/libnccl.so.2)
roundel_add_test(nccl.rccl_exports ${CMAKE_CURRENT_SOURCE_DIR}/exports.sh
                 $<TARGET_FILE_DIR:rccl>/librccl.so.1 AllToAll AllToAllv)

include_directories(${PROJECT_SOURCE_DIR}/src/nccl)

add_executable(nccl_layout layout.c facts.c)
roundel_add_test(nccl.layout nccl_layout)
set(toolkits $ENV{CUDA_HOME}/include /usr/local/cuda/include)
find_file(NCCL_HEADER nccl.h PATHS ${toolkits} DOC "NVIDIA's nccl.h, to hold ours against")
find_path(CUDA_RUNTIME_INCLUDE_DIR cuda_runtime.h PATHS ${toolkits})
if(NCCL_HEADER AND CUDA_RUNTIME_INCLUDE_DIR)
  file(STRINGS ${NCCL_HEADER} recent_enough REGEX "nvlinkCentricSched")
endif()
if(recent_enough)
  add_library(nccl_their_facts OBJECT facts.c)
  target_compile_definitions(nccl_their_facts PRIVATE THEIR_HEADER="${NCCL_HEADER}")
  target_compile_options(nccl_their_facts PRIVATE -Wno-strict-prototypes)
  target_include_directories(nccl_their_facts SYSTEM PRIVATE ${CUDA_RUNTIME_INCLUDE_DIR})
  set_target_properties(nccl_their_facts PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
  target_link_libraries(nccl_layout PRIVATE nccl_their_facts)
  target_compile_definitions(nccl_layout PRIVATE HAVE_THEIR_HEADER)
endif()

add_library(nccl_clients STATIC crew.c driver.c operations.c suite.c)
target_link_libraries(nccl_clients PUBLIC nccl ${CMOCKA_LIBRARY} Threads::Threads ${CMAKE_DL_LIBS})
set(suites calls startup failures extras gpu)
if(TARGET OpenSSL::SSL)
  list(APPEND suites members) # growth needs the network
endif()
foreach(suite IN LISTS suites)
  add_executable(nccl_${suite} test_${suite}.c)
  target_link_libraries(nccl_${suite} PRIVATE nccl_clients)
  roundel_add_test(nccl.${suite} nccl_${suite})
endforeach()
set_tests_properties(nccl.gpu PROPERTIES LABELS cuda RESOURCE_LOCK gpu)

# The same graphs through the kernels between GPUs. Of three ranks, the last is a follower.
roundel_add_test(ranks.peers.graphs.cuda nccl_gpu "graph_*")
set_tests_properties(ranks.peers.graphs.cuda PROPERTIES LABELS cuda RESOURCE_LOCK gpu
                     ENVIRONMENT ROUNDEL_PRETEND_GPUS=2
                     FAIL_REGULAR_EXPRESSION "goes through host memory")

# A sanitizer's times mean nothing, and its runtime will not be preloaded into Python.
if(NOT ROUNDEL_SANITIZE)
  add_subdirectory(yield)
  add_executable(nccl_overhead overhead.c)
  target_link_libraries(nccl_overhead PRIVATE nccl_clients roundel)

  find_package(Python3 3.10 REQUIRED COMPONENTS Interpreter)
  roundel_add_test(nccl.clients ${Python3_EXECUTABLE} -B ${CMAKE_CURRENT_SOURCE_DIR}/test_clients.py)
  set_tests_properties(nccl.clients PROPERTIES LABELS cuda RESOURCE_LOCK gpu ENVIRONMENT
                       "BUILD_DIR=${PROJECT_BINARY_DIR};PYTHONPATH=${PROJECT_SOURCE_DIR}/tests/cli")
endif()

if(TARGET OpenSSL::SSL)
  foreach(suite calls startup failures members)
    roundel_add_test(nccl.${suite}.tcp nccl_${suite})
    set_tests_properties(nccl.${suite}.tcp PROPERTIES ENVIRONMENT ROUNDEL_TRANSPORT=tcp)
  endforeach()
  roundel_add_test(nccl.calls.tls env ROUNDEL_TRANSPORT=tcp ROUNDEL_TLS=on
                   $<TARGET_FILE:nccl_calls>)
  if(FABRIC_INCLUDE_DIR)
    roundel_add_slow_test(nccl.calls.fabric env ROUNDEL_TRANSPORT=fabric
                          FI_PROVIDER=tcp $<TARGET_FILE:nccl_calls>)
  endif()
  roundel_add_test(nccl.calls.hosts ${on_four_hosts} env ROUNDEL_INTERFACE=eth0 PLACEMENT=01102
                   $<TARGET_FILE:nccl_calls>)
endif()
