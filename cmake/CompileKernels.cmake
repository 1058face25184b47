# A script that the build runs. Writes OUTPUT/kernels.fatbin, and OUTPUT/kernel_figures.h with the
# shared memory and stack that the compiler reports for each of the ARCHITECTURES.
cmake_minimum_required(VERSION 3.20)

# One PTX serves every architecture, so the slow front end runs once.
set(codes ${ARCHITECTURES} compute_80)
list(JOIN codes "," codes)
if(WERROR)
  set(strictness --Werror all-warnings)
endif()

file(MAKE_DIRECTORY ${OUTPUT})
# The reduction order allows no fused multiply-add, no flushed subnormal and no rough division.
execute_process(
  COMMAND ${NVCC} --fatbin -std=c++17 --fmad=false --ftz=false --prec-div=true ${strictness}
          --gpu-architecture=compute_80 --gpu-code=${codes} --resource-usage
          -I${ROOT}/include -I${ROOT}/src ${ROOT}/src/device/kernels/kernels.cu
          -o ${OUTPUT}/kernels.fatbin
  RESULT_VARIABLE failure OUTPUT_VARIABLE report ERROR_VARIABLE report)
file(WRITE ${OUTPUT}/kernels.log "${report}")
if(failure)
  message(NOTICE "${report}")
  message(FATAL_ERROR "nvcc failed. Configure with -DROUNDEL_CUDA=OFF for a CPU-only build.")
endif()

string(REGEX MATCHALL "for 'sm_[0-9]+'|[0-9]+ bytes (smem|stack|cumulative stack)" facts
       "${report}")
foreach(fact IN LISTS facts)
  if(fact MATCHES "sm_[0-9]+")
    set(architecture ${CMAKE_MATCH_0})
  elseif(fact MATCHES "([0-9]+) bytes.* (smem|stack)")
    list(APPEND ${architecture}_${CMAKE_MATCH_2} ${CMAKE_MATCH_1})
  endif()
endforeach()

set(rows "")
foreach(architecture IN LISTS ARCHITECTURES)
  foreach(resource smem stack)
    if(NOT DEFINED ${architecture}_${resource})
      message(FATAL_ERROR "${OUTPUT}/kernels.log gives no ${resource} for ${architecture}")
    endif()
    list(SORT ${architecture}_${resource} COMPARE NATURAL)
    list(GET ${architecture}_${resource} -1 ${resource})
  endforeach()
  string(APPEND rows " X(\"${architecture}\", ${smem}, ${stack})")
endforeach()
file(WRITE ${OUTPUT}/kernel_figures.h "#define EACH_KERNEL_ARCHITECTURE(X)${rows}\n")
