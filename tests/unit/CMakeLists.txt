foreach(module address arena launcher link parse settings tcp text wait yields)
  add_executable(unit_${module} ${module}.c)
  target_link_libraries(unit_${module} PRIVATE roundel_base ${CMOCKA_LIBRARY})
  roundel_add_test(unit.${module} unit_${module})
endforeach()
target_link_libraries(unit_link PRIVATE roundel_link)
target_sources(unit_tcp PRIVATE ${PROJECT_SOURCE_DIR}/src/link/tcp.c)
target_include_directories(unit_yields PRIVATE ${PROJECT_SOURCE_DIR}/tests/fuzz)
target_link_options(unit_yields PRIVATE LINKER:--wrap=clock_gettime,--wrap=sched_yield,--wrap=ppoll)

# These parts of src/join need nothing else of it.
set(join ${PROJECT_SOURCE_DIR}/src/join)
target_sources(unit_address PRIVATE ${join}/address.c ${join}/address_choice.c)
target_sources(unit_launcher PRIVATE ${join}/address.c ${join}/launcher.c ${join}/launcher_kinds.c)
