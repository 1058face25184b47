add_executable(reduce_known_values known_values.c)
add_executable(reduce_narrow_floats narrow_floats.c)
foreach(test known_values narrow_floats)
  target_link_libraries(reduce_${test} PRIVATE roundel_reduce ${CMOCKA_LIBRARY})
  roundel_add_test(reduce.${test} reduce_${test})
endforeach()

add_executable(reduce_compare compare.c inputs.c trial.c portable64.c)
target_link_libraries(reduce_compare PRIVATE roundel_reduce)
# Unoptimised, the template compiles once instead of once for each kernel.
set_source_files_properties(portable64.c PROPERTIES COMPILE_OPTIONS "-O0;-Wno-psabi")
target_compile_definitions(reduce_compare PRIVATE WITH_PORTABLE64)
foreach(unit scalar avx2 avx512 portable64)
  roundel_add_test(reduce.${unit} reduce_compare ${unit})
endforeach()

if(CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64")
  roundel_add_test(reduce.neon reduce_compare neon)
else()
  roundel_add_test(reduce.neon sh ${CMAKE_CURRENT_SOURCE_DIR}/neon_under_qemu.sh
                   ${PROJECT_SOURCE_DIR} ${CMAKE_CURRENT_BINARY_DIR}/reduce_compare_aarch64)
endif()
