# find_package(roundel) gives:
#
#   roundel::roundel                    the shared library
#   roundel::static                     the static one
#   roundel::cli                        the `roundel` command
#   roundel_add_handlers(TARGET FILE)   builds a file of actors' handlers for cpu and for a GPU
include(${CMAKE_CURRENT_LIST_DIR}/roundel-targets.cmake)
include(${CMAKE_CURRENT_LIST_DIR}/Embed.cmake)
