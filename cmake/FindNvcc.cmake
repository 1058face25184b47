# Looks for a CUDA toolkit that can build the kernels. Sets CUDA_ABSENCE to the reason if there is
# none. Otherwise sets ROUNDEL_NVCC, ROUNDEL_CUDA_INCLUDE and CUDA_ARCHITECTURES.

set(ROUNDEL_CUDA_ARCHITECTURES "sm_80;sm_90;sm_100" CACHE STRING
    "The GPUs to make machine code for. Other GPUs compile the PTX when they load it.")

function(roundel_find_nvcc)
  if(NOT ROUNDEL_CUDA)
    set(CUDA_ABSENCE "it was configured with ROUNDEL_CUDA=OFF" PARENT_SCOPE)
    return()
  endif()
  find_program(ROUNDEL_NVCC nvcc HINTS ENV CUDA_HOME ENV CUDA_PATH PATHS /usr/local/cuda
               PATH_SUFFIXES bin)
  if(NOT ROUNDEL_NVCC)
    set(CUDA_ABSENCE "nvcc was not found when it was configured" PARENT_SCOPE)
    return()
  endif()

  execute_process(COMMAND ${ROUNDEL_NVCC} --version OUTPUT_VARIABLE banner ERROR_QUIET)
  if(NOT banner MATCHES "release ([0-9]+)" OR CMAKE_MATCH_1 LESS 12)
    set(CUDA_ABSENCE "the kernels need the nvcc of CUDA 12 or later" PARENT_SCOPE)
    return()
  endif()

  file(REAL_PATH ${ROUNDEL_NVCC} program)
  cmake_path(GET program PARENT_PATH bin)
  find_path(ROUNDEL_CUDA_INCLUDE cuda.h
            HINTS ${bin}/../include ${bin}/../targets/${CMAKE_SYSTEM_PROCESSOR}-linux/include)
  if(NOT ROUNDEL_CUDA_INCLUDE)
    set(CUDA_ABSENCE "cuda.h was not found beside nvcc" PARENT_SCOPE)
    return()
  endif()

  # An older toolkit does not know the newest GPUs, which then get the PTX.
  execute_process(COMMAND ${ROUNDEL_NVCC} --list-gpu-code OUTPUT_VARIABLE known)
  string(REGEX MATCHALL "sm_[0-9]+" known "${known}")
  set(usable "")
  foreach(architecture IN LISTS ROUNDEL_CUDA_ARCHITECTURES)
    if(architecture IN_LIST known)
      list(APPEND usable ${architecture})
    endif()
  endforeach()
  set(CUDA_ARCHITECTURES ${usable} PARENT_SCOPE)
  set(CUDA_ABSENCE "" PARENT_SCOPE)
endfunction()

roundel_find_nvcc()
