roundel_layer(device buffer.c prepare.c registry.c stream.c cpu/device.c cpu/event.c cpu/exchange.c
              cpu/memory.c cpu/peers.c cpu/stream.c cpu/team.c gpu/code.c gpu/entries.c gpu/pin.c
              gpu/start.c)

include(hip/hip.cmake)

include(${PROJECT_SOURCE_DIR}/cmake/FindNvcc.cmake)

# Builds with and without kernels keep their figures apart, so neither finds the other's.
if(CUDA_ABSENCE)
  if(HIP_ARCHITECTURES)
    set(CUDA_ABSENCE "this build has no kernels for NVIDIA GPUs: ${CUDA_ABSENCE}")
  else()
    set(CUDA_ABSENCE "this build is CPU-only: ${CUDA_ABSENCE}")
  endif()
  message(STATUS "Roundel: ${CUDA_ABSENCE}")
  set(generated ${CMAKE_CURRENT_BINARY_DIR}/no_kernels)
  file(CONFIGURE OUTPUT ${generated}/kernel_figures.h
       CONTENT "#define EACH_KERNEL_ARCHITECTURE(X)\n")
  target_sources(roundel_device PRIVATE cuda/absent.c)
  set_source_files_properties(cuda/absent.c PROPERTIES COMPILE_DEFINITIONS
                                                       "CUDA_ABSENCE=\"${CUDA_ABSENCE}\"")
else()
  list(JOIN CUDA_ARCHITECTURES ", " listed)
  message(STATUS "Roundel: CUDA kernels for ${listed} and PTX, by ${ROUNDEL_NVCC}")
  set(generated ${CMAKE_CURRENT_BINARY_DIR}/kernels)
  set(script ${PROJECT_SOURCE_DIR}/cmake/CompileKernels.cmake)
  file(GLOB kernel_sources CONFIGURE_DEPENDS kernels/*)
  add_custom_command(
    OUTPUT ${generated}/kernels.fatbin ${generated}/kernel_figures.h
    COMMAND ${CMAKE_COMMAND} -DNVCC=${ROUNDEL_NVCC} "-DARCHITECTURES=${CUDA_ARCHITECTURES}"
            -DWERROR=${ROUNDEL_WERROR} -DROOT=${PROJECT_SOURCE_DIR} -DOUTPUT=${generated}
            -P ${script}
    DEPENDS ${kernel_sources} ${script} ${PROJECT_SOURCE_DIR}/src/reduce/reduce.h
            ${PROJECT_SOURCE_DIR}/include/roundel/roundel.h
    COMMENT "Compiling the GPU kernels"
    VERBATIM)
  target_sources(roundel_device PRIVATE cuda/device.c cuda/driver.c cuda/graph.c cuda/launch.c cuda/memory.c
                                        cuda/compile.c cuda/module.c cuda/pin.c cuda/stream.c ${generated}/kernel_figures.h)
  target_include_directories(roundel_device SYSTEM PRIVATE ${ROUNDEL_CUDA_INCLUDE})
  set_source_files_properties(cuda/graph.c cuda/launch.c PROPERTIES
                              COMPILE_DEFINITIONS "CUDA_FATBIN=\"${generated}/kernels.fatbin\""
                              OBJECT_DEPENDS ${generated}/kernels.fatbin)
endif()
target_include_directories(roundel_device PRIVATE ${generated})
