add_executable(fabric_wires wires.c party.c)
target_include_directories(fabric_wires PRIVATE ../unit)
target_link_libraries(fabric_wires PRIVATE roundel_base roundel_link ${CMOCKA_LIBRARY})
roundel_add_test(fabric.wires fabric_wires)
