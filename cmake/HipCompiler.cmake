# Sets HIP_COMPILER, and HIP_ARCHITECTURES to those that get kernels, or else HIP_ABSENCE to the
# reason why none does. A plain clang is never taken unasked: most who have one have no AMD GPU.

set(ROUNDEL_HIP_COMPILER "" CACHE STRING "The name or path of a clang to use instead of amdclang")
set(ROUNDEL_HIP_ARCHITECTURES "gfx906;gfx90a;gfx942" CACHE STRING
    "The AMD GPUs to make machine code for. No others can be used.")

set(HIP_ARCHITECTURES "")
if(NOT ROUNDEL_HIP)
  set(HIP_ABSENCE "it was configured with ROUNDEL_HIP=OFF")
elseif(ROUNDEL_HIP_COMPILER)
  get_filename_component(HIP_COMPILER ${ROUNDEL_HIP_COMPILER} PROGRAM)
  if(NOT HIP_COMPILER)
    message(FATAL_ERROR "ROUNDEL_HIP_COMPILER is ${ROUNDEL_HIP_COMPILER}, and there is no such program")
  endif()
else()
  find_program(AMDCLANG amdclang HINTS ENV ROCM_PATH PATHS /opt/rocm PATH_SUFFIXES bin)
  set(HIP_COMPILER ${AMDCLANG})
  set(HIP_ABSENCE "ROCm's amdclang was not found, and ROUNDEL_HIP_COMPILER named no other clang")
endif()

# Version 4 of code objects loads on every ROCm since 4.1.
set(hip_options -x hip --cuda-device-only -nogpuinc -nogpulib -mcode-object-version=4 -std=c++17
                -O3 -fno-strict-aliasing -Wall -I${PROJECT_SOURCE_DIR}/include)
if(ROUNDEL_WERROR)
  list(APPEND hip_options -Werror)
endif()

if(HIP_COMPILER)
  # An older compiler does not know the newest GPUs.
  foreach(architecture IN LISTS ROUNDEL_HIP_ARCHITECTURES)
    execute_process(COMMAND ${HIP_COMPILER} ${hip_options} --offload-arch=${architecture}
                            --no-gpu-bundle-output /dev/null -o ${PROJECT_BINARY_DIR}/probe.hsaco
                    RESULT_VARIABLE failure ERROR_VARIABLE reason)
    if(failure)
      message(WARNING "${HIP_COMPILER} makes no code for ${architecture}: ${failure}\n${reason}")
    else()
      list(APPEND HIP_ARCHITECTURES ${architecture})
    endif()
  endforeach()
  set(HIP_ABSENCE "its compiler could make code for none of ROUNDEL_HIP_ARCHITECTURES")
endif()

function(roundel_compile_hip output source)
  cmake_parse_arguments(given "" "" "OPTIONS;DEPENDS" ${ARGN})
  file(GLOB_RECURSE headers ${PROJECT_SOURCE_DIR}/include/*.h)
  add_custom_command(
    OUTPUT ${output}
    COMMAND ${HIP_COMPILER} ${hip_options} ${given_OPTIONS} ${source} -o ${output}
    DEPENDS ${source} ${headers} ${given_DEPENDS}
    VERBATIM)
endfunction()
