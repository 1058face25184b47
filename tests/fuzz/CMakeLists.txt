# `make fuzz` builds these with clang and runs them. Any other build only compiles them.
add_custom_target(fuzzers)

# The arguments after `sources` name functions that the target stands in for.
function(add_fuzzer name sources)
  if(NOT ROUNDEL_SANITIZE MATCHES fuzzer)
    add_library(fuzz_${name} OBJECT ${name}.c)
    target_link_libraries(fuzz_${name} PRIVATE fuzz_support)
    return()
  endif()
  add_executable(fuzz_${name} ${name}.c ${sources})
  list(TRANSFORM ARGN PREPEND LINKER:--wrap=)
  target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer ${ARGN})
  get_target_property(layers roundel LINK_LIBRARIES)
  target_link_libraries(fuzz_${name} PRIVATE fuzz_support ${layers})
  add_dependencies(fuzzers fuzz_${name})
endfunction()

add_library(fuzz_support STATIC fuzz.c idle_time.c lone_rank.c recorded_wire.c scripted_peers.c)
target_include_directories(fuzz_support PUBLIC ${PROJECT_SOURCE_DIR}/include
                           ${PROJECT_SOURCE_DIR}/src ${PROJECT_SOURCE_DIR}/cli)

if(ROUNDEL_SANITIZE MATCHES fuzzer)
  # The vector loops parse nothing, and would take most of the time of the build.
  target_compile_options(roundel_reduce PRIVATE -O0 -g0 -fno-sanitize=all)
endif()

set(idle_time clock_now clock_deadline clock_sleep waiter_rest poll ppoll)
set(scripted_peers ${idle_time} socket bind listen connect accept4 recv CRYPTO_memcmp)

add_fuzzer(text "" getaddrinfo freeaddrinfo)
add_fuzzer(checkpoint "" fsync)
if(TARGET OpenSSL::SSL)
  add_fuzzer(startup "" ${scripted_peers})
  add_fuzzer(news "" ${scripted_peers})
  add_fuzzer(stream "" ${idle_time} network_wire network_fail_broken)
endif()
if(TARGET federated_messages)
  add_fuzzer(federated "")
endif()

# The library's own objects stand in for the copies that the program has.
set(trace cycles differences job lateness phrases story timeline waits)
list(TRANSFORM trace REPLACE "(.+)" "${PROJECT_SOURCE_DIR}/cli/trace/\\1.c")
list(APPEND trace ${PROJECT_SOURCE_DIR}/cli/common/fail.c ${PROJECT_SOURCE_DIR}/cli/measure/json.c)
if(JANSSON_LIBRARY)
  add_fuzzer(record "${trace}")
  target_compile_definitions(fuzz_record PRIVATE HAVE_JANSSON)
  target_link_libraries(fuzz_record PRIVATE ${JANSSON_LIBRARY})
endif()
