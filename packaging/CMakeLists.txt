# What `cmake --install` and CPack deliver. Installed files find one another by relative paths, so
# the tree can be moved.
include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

include(static.cmake)
add_subdirectory(help)

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/roundel)
file(RELATIVE_PATH bin_to_lib ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
file(RELATIVE_PATH lib_to_include ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})

set_target_properties(roundel_cli PROPERTIES EXPORT_NAME cli)
set_property(TARGET roundel_cli APPEND PROPERTY INSTALL_RPATH $ORIGIN/${bin_to_lib})
set_property(TARGET nccl rccl APPEND PROPERTY INSTALL_RPATH $ORIGIN/..)

install(TARGETS roundel roundel_static roundel_cli EXPORT roundel
        RUNTIME COMPONENT runtime
        LIBRARY COMPONENT runtime NAMELINK_COMPONENT development
        ARCHIVE COMPONENT development
        INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
# Off the loader's path, so that they replace the vendors' only under `roundel run --nccl`.
install(TARGETS nccl rccl LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR}/roundel COMPONENT runtime)
install(TARGETS roundel_yield LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR}/roundel/yield
        COMPONENT runtime)
install(FILES ${PROJECT_SOURCE_DIR}/LICENSE ${PROJECT_SOURCE_DIR}/README.md TYPE DOC
        COMPONENT runtime)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/docs TYPE DOC COMPONENT runtime)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/include/roundel TYPE INCLUDE COMPONENT development)

write_basic_package_version_file(roundel-config-version.cmake COMPATIBILITY SameMajorVersion)
install(EXPORT roundel NAMESPACE roundel:: FILE roundel-targets.cmake
        DESTINATION ${package_folder} COMPONENT development)
install(FILES roundel-config.cmake ${CMAKE_CURRENT_BINARY_DIR}/roundel-config-version.cmake
              ${PROJECT_SOURCE_DIR}/cmake/Embed.cmake
        DESTINATION ${package_folder} COMPONENT development)

set(summary "Collective communication and persistent kernels on CPUs and GPUs")
list(JOIN static_link_flags " " private_libraries)
configure_file(roundel.pc.in roundel.pc @ONLY)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/roundel.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig
        COMPONENT development)

include(deb.cmake)
