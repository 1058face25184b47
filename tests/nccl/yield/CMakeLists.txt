# libroundel-yield.so against a TEST DOUBLE of CUDA. nccl.clients runs it under PyTorch on a GPU.
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
add_link_options(LINKER:--disable-new-dtags) # or LD_LIBRARY_PATH could lead to the real driver

add_library(double_driver SHARED double_driver.c)
set_target_properties(double_driver PROPERTIES OUTPUT_NAME cuda SOVERSION 1)

# The runtimes have names such as wheels give them.
foreach(major 12 13 99)
  add_library(double_runtime_${major} SHARED double_runtime.c)
  set_target_properties(double_runtime_${major} PROPERTIES OUTPUT_NAME cudart-double SOVERSION ${major}
                        LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/${major})
  target_compile_definitions(double_runtime_${major} PRIVATE MAJOR="${major}")
  target_link_libraries(double_runtime_${major} PRIVATE double_driver)
  file(CONFIGURE OUTPUT ${major}.map CONTENT "libcudart.so.${major} { cuda*; };\n")
  target_link_options(double_runtime_${major} PRIVATE LINKER:-Bsymbolic-functions
                      LINKER:--version-script=${CMAKE_CURRENT_BINARY_DIR}/${major}.map)
endforeach()

add_executable(nccl_yield test_marks.c)
target_link_libraries(nccl_yield PRIVATE double_runtime_13 double_driver ${CMOCKA_LIBRARY}
                                         Threads::Threads ${CMAKE_DL_LIBS})
foreach(major 12 99)
  add_library(double_extension_${major} MODULE extension.c)
  target_link_libraries(double_extension_${major} PRIVATE double_runtime_${major})
  add_dependencies(nccl_yield double_extension_${major})
  target_compile_definitions(nccl_yield PRIVATE
                             EXTENSION_${major}="$<TARGET_FILE:double_extension_${major}>")
endforeach()
roundel_add_test(nccl.yield.double $<TARGET_FILE:roundel_cli> run --yield on
                 $<TARGET_FILE:nccl_yield>)
