option(ROUNDEL_HWLOC "Place ranks with hwloc if it is found" ON)
option(ROUNDEL_JANSSON "Write JSON with jansson if it is found" ON)

# Everything but the commands, which the comparisons in bench/ share.
add_library(roundel_harness STATIC
  ${PROJECT_SOURCE_DIR}/src/base/parse.c
  common/args.c common/fail.c common/library.c
  launch/children.c launch/drop_in.c launch/environment.c launch/launch.c launch/placement.c
  launch/replacement.c launch/supervisor.c
  measure/bare_loops.c measure/buffers.c measure/cuda_driver.c measure/floors.c measure/json.c
  measure/operation.c measure/pattern.c measure/plan.c measure/player.c measure/report.c
  measure/samples.c measure/sweep.c measure/team.c measure/timing.c measure/workload.c
  crew.c)
target_include_directories(roundel_harness PUBLIC . ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(roundel_harness PUBLIC roundel Threads::Threads ${CMAKE_DL_LIBS} m)

function(roundel_harness_may_use name without)
  string(TOUPPER ${name} upper)
  find_path(${upper}_INCLUDE_DIR ${name}.h)
  find_library(${upper}_LIBRARY ${name})
  if(ROUNDEL_${upper} AND ${upper}_INCLUDE_DIR AND ${upper}_LIBRARY)
    target_compile_definitions(roundel_harness PRIVATE HAVE_${upper})
    target_include_directories(roundel_harness SYSTEM PRIVATE ${${upper}_INCLUDE_DIR})
    target_link_libraries(roundel_harness PRIVATE ${${upper}_LIBRARY})
  else()
    message(STATUS "Building without ${name}: ${without}")
  endif()
endfunction()
roundel_harness_may_use(hwloc "ranks are bound by splitting the CPU mask in order")
roundel_harness_may_use(jansson "the benchmarks have no --json")

# `roundel trace` shares the records' format and wording with the library, which exports neither.
# Its copy of the error text gets another name, so that rdl_last_error() stays the library's.
set(shared base/archive.c base/error.c base/process.c base/text.c algo/call_kinds.c
           join/call_text.c join/snapshot.c)
list(TRANSFORM shared PREPEND ${PROJECT_SOURCE_DIR}/src/)
set_source_files_properties(${PROJECT_SOURCE_DIR}/src/base/error.c PROPERTIES COMPILE_DEFINITIONS
                            "rdl_last_error=shared_last_error;rdl_status_text=shared_status_text")
add_library(roundel_trace STATIC ${shared}
  trace/cycles.c trace/differences.c trace/job.c trace/lateness.c trace/live.c trace/phrases.c
  trace/sources.c trace/story.c trace/timeline.c trace/waits.c)
target_link_libraries(roundel_trace PUBLIC roundel_harness)

add_library(roundel_commands OBJECT actors.c bench.c info.c main.c run.c serve.c startup.c
                                    trace.c)
roundel_add_handlers(roundel_commands actor_handlers.c)
target_link_libraries(roundel_commands PUBLIC roundel_trace roundel_harness)

add_executable(roundel_cli)
target_link_libraries(roundel_cli PRIVATE roundel_commands)
add_dependencies(roundel_cli nccl rccl roundel_yield)
set_target_properties(roundel_cli PROPERTIES OUTPUT_NAME roundel)
