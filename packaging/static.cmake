# libroundel.a, and in static_link_flags what a program must link after it.
#
# Hidden visibility means nothing in an archive. So the layers are first linked into one object, in
# which every name but the public ones is then made local.
get_target_property(layers roundel LINK_LIBRARIES)
list(TRANSFORM layers REPLACE ".+" "$<TARGET_OBJECTS:\\0>" OUTPUT_VARIABLE objects)
add_custom_command(
  OUTPUT roundel.o
  COMMAND ${CMAKE_LINKER} -r -o layers.o ${objects}
  COMMAND ${CMAKE_OBJCOPY} --wildcard --keep-global-symbol=rdl_* layers.o roundel.o
  DEPENDS ${layers} ${objects}
  COMMENT "Linking the layers into one object"
  COMMAND_EXPAND_LISTS VERBATIM)

add_library(roundel_static STATIC ${CMAKE_CURRENT_BINARY_DIR}/roundel.o)
set_target_properties(roundel_static PROPERTIES OUTPUT_NAME roundel EXPORT_NAME static
                      LINKER_LANGUAGE C ARCHIVE_OUTPUT_DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY})

# Plain flags serve pkg-config and CMake alike, and ask nothing of those who use the shared library.
function(link_flags_of library flags)
  if(library STREQUAL Threads::Threads)
    set(${flags} -pthread PARENT_SCOPE)
    return()
  endif()
  if(TARGET ${library})
    get_target_property(library ${library} LOCATION)
  endif()
  cmake_path(GET library PARENT_PATH folder)
  cmake_path(GET library STEM name)
  string(REGEX REPLACE "^lib" "" name ${name})
  if(folder AND NOT folder IN_LIST CMAKE_C_IMPLICIT_LINK_DIRECTORIES)
    set(search -L${folder})
  endif()
  set(${flags} ${search} -l${name} PARENT_SCOPE)
endfunction()

set(static_link_flags "")
foreach(layer IN LISTS layers)
  get_target_property(libraries ${layer} LINK_LIBRARIES)
  foreach(library IN LISTS libraries)
    link_flags_of(${library} flags)
    list(APPEND static_link_flags ${flags})
  endforeach()
endforeach()
list(REMOVE_DUPLICATES static_link_flags)

target_link_libraries(roundel_static INTERFACE ${static_link_flags})
target_include_directories(roundel_static INTERFACE
                           $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
