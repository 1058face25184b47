roundel_layer(reduce scalar.c split.c types.c units.c)

# Only these files may hold the newer instructions. units.c calls them after asking the processor.
if(CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64")
  target_sources(roundel_reduce PRIVATE neon.c)
else()
  target_sources(roundel_reduce PRIVATE avx2.c avx512.c)
  set_source_files_properties(avx2.c PROPERTIES COMPILE_OPTIONS "-mavx2;-mf16c")
  set_source_files_properties(avx512.c PROPERTIES COMPILE_OPTIONS
                                                  "-mavx512f;-mavx512bw;-mavx512dq;-mavx512vl")
endif()

# Instrumenting a copy of the template for each kernel would take a minute for each unit.
if(ROUNDEL_SANITIZE)
  target_compile_definitions(roundel_reduce PRIVATE REDUCE_UNSPECIALISED)
endif()
