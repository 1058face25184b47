add_executable(starvation faults.c holdings.c main.c trial.c)
target_include_directories(starvation PRIVATE ${PROJECT_SOURCE_DIR}/tests/fuzz)
get_target_property(layers roundel LINK_LIBRARIES)
target_link_libraries(starvation PRIVATE ${layers})
if(TARGET OpenSSL::SSL)
  target_compile_definitions(starvation PRIVATE HAVE_OPENSSL)
endif()

# Each function that these files stand in for is named there, and only there.
foreach(file faults.c holdings.c)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${file})
  file(STRINGS ${file} lines REGEX "^(STAND_IN|MAY_FAIL)\\(")
  list(TRANSFORM lines REPLACE "^[^,]*, ([A-Za-z0-9_]+),.*" "LINKER:--wrap=\\1")
  list(FILTER lines INCLUDE REGEX "^LINKER")
  target_link_options(starvation PRIVATE ${lines})
endforeach()

roundel_add_test(starvation starvation each-place)
roundel_add_slow_test(starvation.full starvation each-call)
# Its many processes would crowd out a test beside it.
set_tests_properties(starvation starvation.full PROPERTIES PROCESSORS 2)
