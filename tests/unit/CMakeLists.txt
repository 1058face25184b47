foreach(module address arena launcher link parse settings text wait)
  add_executable(unit_${module} ${module}.c)
  target_link_libraries(unit_${module} PRIVATE roundel_base ${CMOCKA_LIBRARY})
  roundel_add_test(unit.${module} unit_${module})
endforeach()
target_link_libraries(unit_link PRIVATE roundel_link)

# These parts of src/join need nothing else of it.
set(join ${PROJECT_SOURCE_DIR}/src/join)
target_sources(unit_address PRIVATE ${join}/address.c ${join}/address_choice.c)
target_sources(unit_launcher PRIVATE ${join}/address.c ${join}/launcher.c ${join}/launcher_kinds.c)
