# The package finds all that it needs beside itself: bin/, lib/ and include/. In a wheel those are
# the install component `python`. In the build tree they are links, so PYTHONPATH=build/python works.
find_package(Python3 3.11 QUIET COMPONENTS Interpreter Development.Module)
if(NOT Python3_FOUND)
  if(SKBUILD)
    message(FATAL_ERROR "The package needs the headers of Python (python3-dev on Debian)")
  endif()
  message(STATUS "Building without the headers of Python 3.11 or later: there is no Python package")
  return()
endif()

add_library(roundel_python MODULE
  extension/arguments.c extension/block.c extension/collectives.c extension/comm.c
  extension/elements.c extension/group.c extension/messages.c extension/module.c
  extension/outing.c extension/view.c)
target_link_libraries(roundel_python PRIVATE roundel Python3::Module Threads::Threads)
# Python.h defines it too, and to 1.
target_compile_options(roundel_python PRIVATE -U_GNU_SOURCE)
add_dependencies(roundel_python roundel_cli)

set(package ${CMAKE_CURRENT_BINARY_DIR}/roundel)
set_target_properties(roundel_python PROPERTIES OUTPUT_NAME _core PREFIX "" SUFFIX .abi3.so
                                                LIBRARY_OUTPUT_DIRECTORY ${package})

if(NOT SKBUILD)
  file(MAKE_DIRECTORY ${package})
  file(GLOB sources CONFIGURE_DEPENDS roundel/*.py roundel/actors roundel/torch)
  foreach(path ${sources} ${PROJECT_BINARY_DIR}/bin ${PROJECT_BINARY_DIR}/lib
               ${PROJECT_SOURCE_DIR}/include)
    cmake_path(GET path FILENAME name)
    file(CREATE_LINK ${path} ${package}/${name} SYMBOLIC)
  endforeach()

  # PyTorch finds the back end by the entry points of an installed package.
  set(metadata ${CMAKE_CURRENT_BINARY_DIR}/roundel.dist-info)
  file(WRITE ${metadata}/METADATA "Metadata-Version: 2.1\nName: roundel\nVersion: ${PROJECT_VERSION}\n")
  file(WRITE ${metadata}/entry_points.txt "[torch.backends]\nroundel = roundel.torch:register\n")
  return()
endif()

# A wheel holds no links, so each library is one file that is named as the loader asks for it.
set_target_properties(roundel PROPERTIES VERSION ${PROJECT_VERSION_MAJOR})
set_target_properties(roundel_python PROPERTIES INSTALL_RPATH $ORIGIN/lib)
set_target_properties(roundel_cli PROPERTIES INSTALL_RPATH $ORIGIN/../lib)
set_target_properties(nccl rccl PROPERTIES INSTALL_RPATH $ORIGIN/..)

install(TARGETS roundel_python LIBRARY DESTINATION roundel COMPONENT python)
install(TARGETS roundel_cli RUNTIME DESTINATION roundel/bin COMPONENT python)
install(TARGETS roundel LIBRARY DESTINATION roundel/lib COMPONENT python NAMELINK_SKIP)
install(TARGETS nccl rccl LIBRARY DESTINATION roundel/lib/roundel COMPONENT python NAMELINK_SKIP)
install(TARGETS roundel_yield LIBRARY DESTINATION roundel/lib/roundel/yield COMPONENT python)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/include DESTINATION roundel COMPONENT python)
