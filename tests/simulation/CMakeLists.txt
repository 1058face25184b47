# One thread leaves ThreadSanitizer nothing to find, and image/steps.h is written for GCC.
if(ROUNDEL_SANITIZE MATCHES thread OR NOT TARGET OpenSSL::SSL OR NOT CMAKE_C_COMPILER_ID STREQUAL GNU)
  roundel_add_test(simulation sh -c "exit 77")
  return()
endif()

set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${CMAKE_RUNTIME_OUTPUT_DIRECTORY})
include_directories(${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/src)

add_library(simulator SHARED job/generation.c job/job.c job/plan.c job/referee.c
  kernel/fiber.c kernel/file.c kernel/host.c kernel/images.c kernel/memory.c kernel/process.c
  kernel/scheduler.c kernel/socket.c kernel/tcp.c kernel/threads.c kernel/unix.c)
set_target_properties(simulator PROPERTIES C_VISIBILITY_PRESET default)
target_compile_options(simulator PRIVATE -fno-semantic-interposition)
target_link_options(simulator PRIVATE LINKER:-Bsymbolic-functions)
target_link_libraries(simulator PRIVATE ${CMAKE_DL_LIBS})

# The layers that have threads or atomics are compiled again, without devices and libfabric.
set(sources ${PROJECT_SOURCE_DIR}/src/link/fabric_absent.c)
foreach(layer base link join exec comm)
  get_target_property(files roundel_${layer} SOURCES)
  list(FILTER files EXCLUDE REGEX "^(bridge/|device/|fabric)")
  list(TRANSFORM files PREPEND ${PROJECT_SOURCE_DIR}/src/${layer}/)
  list(APPEND sources ${files})
endforeach()
add_library(stepped_library OBJECT ${sources})
target_compile_options(stepped_library PRIVATE -include ${CMAKE_CURRENT_SOURCE_DIR}/image/steps.h)
target_link_libraries(stepped_library PRIVATE OpenSSL::SSL)
add_library(borrowed_tests OBJECT ../ranks/harness/calls.c ../ranks/property/oracle.c
                                  ../ranks/property/trial.c)
# clang-tidy would otherwise go through all of these files twice.
set_target_properties(stepped_library borrowed_tests PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
add_library(simulated_program OBJECT image/exercise.c image/program.c)

set(parts stepped_library borrowed_tests simulated_program roundel_algo roundel_reduce)
list(TRANSFORM parts REPLACE ".+" "$<TARGET_OBJECTS:\\0>" OUTPUT_VARIABLE objects)
set(object_list ${CMAKE_CURRENT_BINARY_DIR}/objects.txt)
file(GENERATE OUTPUT ${object_list} CONTENT "$<JOIN:${objects},\n>\n")
set(image ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/simulated_process.so)
set(link_arguments $<TARGET_FILE:simulator> ${object_list} ${CMAKE_C_COMPILER})
if(ROUNDEL_SANITIZE)
  list(APPEND link_arguments -fsanitize=${ROUNDEL_SANITIZE})
endif()
add_custom_command(
  OUTPUT ${image}
  COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/image/link.sh ${image} ${link_arguments}
  DEPENDS simulator ${parts} ${objects} image/link.sh image/harmless.txt image/unreached.txt
  COMMENT "Linking the library to the simulated system"
  VERBATIM)

add_executable(simulation main.c ${image})
target_compile_definitions(simulation PRIVATE IMAGE_PATH="${image}")
target_link_libraries(simulation PRIVATE simulator roundel_harness)

find_package(Python3 3.10 REQUIRED COMPONENTS Interpreter)
set(script ${Python3_EXECUTABLE} -B ${CMAKE_CURRENT_SOURCE_DIR}/test_simulation.py)
roundel_add_test(simulation.replay ${script} Replay $<TARGET_FILE:simulation> ${link_arguments})
if(ROUNDEL_SANITIZE)
  roundel_add_test(simulation simulation --runs 150)
  return()
endif()
roundel_add_test(simulation simulation --runs 1200)
# A rank dies during growth, and its neighbour finds its port closed.
roundel_add_test(simulation.refused_in_growth simulation --seed 29545 --runs 1)
roundel_add_slow_test(simulation.more simulation --seed 10001 --runs 8000)
roundel_add_slow_test(simulation.planted ${script} PlantedFaults $<TARGET_FILE:simulation>
                      ${link_arguments})
