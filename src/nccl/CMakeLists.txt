# No layer: this sees the public header only, and links the shared library as any client does.
add_library(drop_in OBJECT about.c calls.c config.c finish.c gpu.c group.c job.c members.c memory.c preload.c
                        record.c refusals.c report.c start.c)
target_link_libraries(drop_in PRIVATE roundel)

function(add_drop_in name version vendor_source)
  add_library(${name} SHARED ${vendor_source})
  target_link_libraries(${name} PRIVATE drop_in roundel Threads::Threads ${CMAKE_DL_LIBS})
  set_target_properties(${name} PROPERTIES SOVERSION ${version}
                        LIBRARY_OUTPUT_DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/roundel)
  # Symbolic: a process may hold the vendor's library too, and our own calls must not end up there.
  target_link_options(${name} PRIVATE LINKER:-z,nodelete LINKER:-Bsymbolic-functions)
endfunction()

add_drop_in(nccl 2 nvidia.c)
add_drop_in(rccl 1 amd.c)

# In a folder of its own, which can be on the search path without the drop-ins.
add_library(roundel_yield MODULE yield/marks.c yield/runtime.c)
target_link_libraries(roundel_yield PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
target_link_options(roundel_yield PRIVATE
                    LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/yield/versions.map)
set_target_properties(roundel_yield PROPERTIES OUTPUT_NAME roundel-yield
                      LIBRARY_OUTPUT_DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/roundel/yield)
