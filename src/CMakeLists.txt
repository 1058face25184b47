# GCC would clear a struct of a hundred bytes with `rep stos`, which is a fifth of a small call's time.
if(CMAKE_C_COMPILER_ID STREQUAL GNU AND CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  add_compile_options(-mstringop-strategy=libcall)
endif()

# Each folder is a layer: an object library named roundel_<folder> that uses only earlier layers.
function(roundel_layer name)
  add_library(roundel_${name} OBJECT ${ARGN})
  target_include_directories(roundel_${name} PUBLIC ${PROJECT_SOURCE_DIR}/include
                                                    ${PROJECT_SOURCE_DIR}/src)
  target_link_libraries(roundel_${name} PUBLIC Threads::Threads ${CMAKE_DL_LIBS} m)
endfunction()

add_library(roundel SHARED)
foreach(layer base reduce device algo link join exec federated vendor actor comm)
  add_subdirectory(${layer})
  target_link_libraries(roundel PRIVATE roundel_${layer})
endforeach()

target_include_directories(roundel PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
set_target_properties(roundel PROPERTIES VERSION ${PROJECT_VERSION}
                                         SOVERSION ${PROJECT_VERSION_MAJOR})
# nodelete: the library's threads and fork handlers must outlive a dlclose().
target_link_options(roundel PRIVATE LINKER:-z,nodelete LINKER:-Bsymbolic-functions)

add_subdirectory(nccl)
