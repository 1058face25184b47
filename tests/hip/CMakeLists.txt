# The hip back end without an AMD GPU. The tests named hip.double.* run its host code against a TEST
# DOUBLE of the runtime, and prove nothing about the kernels. .ci/hip runs this folder.
if(NOT "gfx906;gfx90a;gfx942" STREQUAL HIP_ARCHITECTURES OR ROUNDEL_SANITIZE)
  return()
endif()

function(add_hip_check name)
  roundel_add_test(hip.${name} ${ARGN})
  set_tests_properties(hip.${name} PROPERTIES LABELS hip-host)
endfunction()

add_library(hip_double SHARED double/devices.c double/kernels.c double/memory.c)
target_link_libraries(hip_double PRIVATE roundel_device roundel_reduce roundel_base)
set_target_properties(hip_double PROPERTIES OUTPUT_NAME amdhip64 SOVERSION 6
                                            LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/double)
# It holds a cpu device of its own, which must not be taken for libroundel's.
file(CONFIGURE OUTPUT double.map CONTENT "{ global: hip*; double_*; local: *; };\n")
target_link_options(hip_double PRIVATE LINKER:--version-script=${CMAKE_CURRENT_BINARY_DIR}/double.map)

function(add_double_test name program)
  add_hip_check(double.${name} env LD_PRELOAD=$<TARGET_FILE:hip_double> $<TARGET_FILE:${program}> ${ARGN})
endfunction()

add_executable(hip_host host.c)
target_include_directories(hip_host PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(hip_host PRIVATE roundel rccl hip_double ${CMOCKA_LIBRARY} ${CMAKE_DL_LIBS})
list(TRANSFORM HIP_ARCHITECTURES PREPEND --offload-arch= OUTPUT_VARIABLE targets)
set(handler ${CMAKE_CURRENT_SOURCE_DIR}/../actor/plus_one.c)
roundel_compile_hip(${CMAKE_CURRENT_BINARY_DIR}/plus_one.bundle ${handler} OPTIONS ${targets})
roundel_embed(hip_host plus_one_bundle ${CMAKE_CURRENT_BINARY_DIR}/plus_one.bundle)
roundel_embed(hip_host plus_one_source ${handler})
add_double_test(host hip_host)
add_double_test(with_real_hiprtc hip_host hiprtc)

foreach(program spec interface team exchange)
  add_double_test(device_${program} device_${program} hip)
endforeach()
foreach(suite spec property peers messages groups streams aborts)
  add_double_test(${suite} ranks --hip "${suite}.*" "^*.on_pretended_gpus/*")
endforeach()
add_double_test(vendor_library vendor_ranks --hip "spec.*")
set_property(TEST hip.double.vendor_library APPEND PROPERTY
             ENVIRONMENT ROUNDEL_VENDOR_LIBRARY=$<TARGET_FILE:rccl>)

find_package(Python3 3.10 REQUIRED COMPONENTS Interpreter)
add_hip_check(commands env BUILD_DIR=${PROJECT_BINARY_DIR} HIP_DOUBLE=$<TARGET_FILE:hip_double>
              PYTHONPATH=${PROJECT_SOURCE_DIR}/tests/cli:${PROJECT_BINARY_DIR}/python
              ${Python3_EXECUTABLE} -B ${CMAKE_CURRENT_SOURCE_DIR}/test_commands.py)

find_path(HIP_INCLUDE_DIR hip/hip_runtime_api.h HINTS ENV ROCM_PATH PATHS /opt/rocm PATH_SUFFIXES include)
add_hip_check(declarations ${CMAKE_CURRENT_SOURCE_DIR}/declarations.sh ${HIP_COMPILER} ${HIP_INCLUDE_DIR})

add_custom_target(hip_checks)
add_dependencies(hip_checks hip_host device_spec device_interface device_team device_exchange ranks
                 vendor_ranks roundel_cli actor_tests)
if(TARGET roundel_python)
  add_dependencies(hip_checks roundel_python)
endif()
