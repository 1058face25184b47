add_executable(actor_tests checkpoints.c endings.c handlers.c messages.c rig.c spec.c stuck.c
                           teams.c)
target_link_libraries(actor_tests PRIVATE roundel Threads::Threads ${CMOCKA_LIBRARY})

function(add_actor_image source form architecture)
  set(image ${CMAKE_CURRENT_BINARY_DIR}/${source}.${form})
  file(GLOB_RECURSE headers ${PROJECT_SOURCE_DIR}/include/*.h)
  add_custom_command(
    OUTPUT ${image}
    COMMAND ${ROUNDEL_NVCC} -x cu --${form} -arch=${architecture} -I${PROJECT_SOURCE_DIR}/include
            ${CMAKE_CURRENT_SOURCE_DIR}/${source}.c -o ${image}
    DEPENDS ${source}.c handlers.h ${headers}
    VERBATIM)
  roundel_embed(actor_tests ${source}_${form} ${image})
endfunction()

function(add_actor_gpu_test name pattern)
  roundel_add_test(${name} actor_tests cuda ${pattern})
  set_tests_properties(${name} PROPERTIES LABELS cuda RESOURCE_LOCK gpu)
endfunction()

function(add_actor_test name pattern)
  roundel_add_test(${name} actor_tests cpu ${pattern})
  add_actor_gpu_test(${name}.cuda ${pattern})
  roundel_add_hip_test(${name} actor_tests hip ${pattern})
endfunction()

foreach(spec control_block actor_runtime actor_lifecycle actor_registry actor_options actor_many)
  add_actor_test(spec.${spec} "${spec}*")
endforeach()
foreach(group messages leases endings refusals teams checkpoints soak)
  add_actor_test(actor.${group} "${group}_*")
endforeach()
roundel_add_test(actor.stuck actor_tests cpu "stuck_*")
foreach(example scoring solver)
  roundel_add_test(actor.example_${example} example-${example})
endforeach()
# Its streams have a fixed length, which would take a sanitizer too long.
if(NOT ROUNDEL_SANITIZE)
  roundel_add_test(actor.bench roundel_cli bench actors --device cpu --time 1ms)
endif()

if(HIP_ARCHITECTURES)
  list(TRANSFORM HIP_ARCHITECTURES PREPEND --offload-arch= OUTPUT_VARIABLE targets)
  roundel_compile_hip(${CMAKE_CURRENT_BINARY_DIR}/handlers.bundle
                      ${CMAKE_CURRENT_SOURCE_DIR}/handlers.c OPTIONS ${targets} DEPENDS handlers.h)
  roundel_embed(actor_tests handlers_bundle ${CMAKE_CURRENT_BINARY_DIR}/handlers.bundle)
  target_compile_definitions(actor_tests PRIVATE HAVE_HIP_IMAGES)
endif()

if(ROUNDEL_CUDA AND ROUNDEL_CUDA_INCLUDE)
  target_sources(actor_tests PRIVATE gpu.c)
  target_compile_definitions(actor_tests PRIVATE HAVE_IMAGES)
  roundel_add_handlers(actor_tests plus_one.c)
  add_actor_image(handlers fatbin sm_80)
  add_actor_image(plus_one ptx compute_80)
  add_actor_image(plus_one cubin sm_90)
  add_actor_gpu_test(actor.gpu "gpu_*")
  add_actor_gpu_test(actor.fault "fault_*")
endif()
