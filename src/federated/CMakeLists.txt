roundel_layer(federated grpc.c)

find_path(NGHTTP2_INCLUDE_DIR nghttp2/nghttp2.h)
find_library(NGHTTP2_LIBRARY nghttp2)
find_path(PROTOBUF_C_INCLUDE_DIR protobuf-c/protobuf-c.h)
find_library(PROTOBUF_C_LIBRARY protobuf-c)
find_program(PROTOC_C protoc-c)

set(missing)
if(NOT TARGET OpenSSL::SSL)
  list(APPEND missing "OpenSSL 3 (libssl-dev)")
endif()
if(NOT NGHTTP2_INCLUDE_DIR OR NOT NGHTTP2_LIBRARY)
  list(APPEND missing "nghttp2 (libnghttp2-dev)")
endif()
if(NOT PROTOBUF_C_INCLUDE_DIR OR NOT PROTOBUF_C_LIBRARY OR NOT PROTOC_C)
  list(APPEND missing "protobuf-c (libprotobuf-c-dev and protobuf-c-compiler)")
endif()

if(missing)
  list(JOIN missing ", " missing)
  message(STATUS "Building without ${missing}: there is no federated server or back end")
  target_sources(roundel_federated PRIVATE absent.c)
  target_compile_definitions(roundel_federated PRIVATE "MISSING=\"${missing}\"")
  return()
endif()

set(generated ${CMAKE_CURRENT_BINARY_DIR}/federated.pb-c)
add_custom_command(OUTPUT ${generated}.c ${generated}.h DEPENDS federated.proto
  COMMAND ${PROTOC_C} --proto_path=${CMAKE_CURRENT_SOURCE_DIR} --c_out=${CMAKE_CURRENT_BINARY_DIR}
          federated.proto)
# Other folders ask whether this target exists.
add_custom_target(federated_messages DEPENDS ${generated}.h)
add_dependencies(roundel_federated federated_messages)

target_sources(roundel_federated PRIVATE ${generated}.c channel.c channel_input.c channel_output.c
  elements.c message.c
  client/dialer.c client/executor.c client/plan.c client/session.c client/session_calls.c
  client/start.c
  server/blocks.c server/calls.c server/connections.c server/jobs.c server/rounds.c server/seats.c
  server/server.c)
target_include_directories(roundel_federated SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR}
                           ${NGHTTP2_INCLUDE_DIR} ${PROTOBUF_C_INCLUDE_DIR})
target_link_libraries(roundel_federated PUBLIC ${NGHTTP2_LIBRARY} ${PROTOBUF_C_LIBRARY})
