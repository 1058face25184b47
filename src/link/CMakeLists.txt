roundel_layer(link link.c stream.c stripe.c tcp.c)

if(TARGET OpenSSL::SSL)
  target_sources(roundel_link PRIVATE tls.c)
  target_link_libraries(roundel_link PUBLIC OpenSSL::SSL)
endif()

# Only the headers: the library is opened at run time.
find_path(FABRIC_INCLUDE_DIR rdma/fi_tagged.h)
if(FABRIC_INCLUDE_DIR)
  target_sources(roundel_link PRIVATE fabric.c fabric_library.c fabric_memory.c fabric_traffic.c
                                      fabric_wire.c)
  target_include_directories(roundel_link SYSTEM PRIVATE ${FABRIC_INCLUDE_DIR})
else()
  target_sources(roundel_link PRIVATE fabric_absent.c)
endif()
