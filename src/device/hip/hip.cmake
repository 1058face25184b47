# The hip back end. Its host code needs nothing of ROCm, so every build has it, if without kernels.
include(${PROJECT_SOURCE_DIR}/cmake/Embed.cmake)

target_sources(roundel_device PRIVATE hip/code_objects.c hip/device.c hip/launch.c hip/memory.c
                                      hip/module.c hip/runtime.c hip/stream.c)

set(generated ${CMAKE_CURRENT_BINARY_DIR}/hip_kernels)
file(GLOB kernel_sources CONFIGURE_DEPENDS kernels/*)
foreach(architecture IN LISTS HIP_ARCHITECTURES)
  # The reduction order allows no fused multiply-add, no flushed subnormal and no rough division.
  roundel_compile_hip(${generated}/${architecture}.hsaco ${CMAKE_CURRENT_SOURCE_DIR}/kernels/kernels.cu
    OPTIONS --offload-arch=${architecture} --no-gpu-bundle-output -I${PROJECT_SOURCE_DIR}/src
            -ffp-contract=off -fno-gpu-flush-denormals-to-zero
            -fhip-fp32-correctly-rounded-divide-sqrt
    DEPENDS ${kernel_sources} ${PROJECT_SOURCE_DIR}/src/reduce/reduce.h)
  roundel_embed(roundel_device hip_code_${architecture} ${generated}/${architecture}.hsaco)
endforeach()

list(JOIN HIP_ARCHITECTURES ", " listed)
list(TRANSFORM HIP_ARCHITECTURES REPLACE ".+" " X(\\0)" OUTPUT_VARIABLE rows)
list(JOIN rows "" rows)
file(CONFIGURE OUTPUT ${generated}/hip_architectures.h CONTENT [[
#define EACH_HIP_ARCHITECTURE(X)@rows@
#define HIP_ARCHITECTURES "@listed@"
#define HIP_ABSENCE "@HIP_ABSENCE@"
]])
target_include_directories(roundel_device PRIVATE ${generated})
if(HIP_ARCHITECTURES)
  message(STATUS "Roundel: HIP kernels for ${listed}, by ${HIP_COMPILER}")
endif()
