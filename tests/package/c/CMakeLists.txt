# A user's project. The test copies the examples beside this file.
cmake_minimum_required(VERSION 3.20)
project(user LANGUAGES C)
find_package(roundel 0.1 REQUIRED)

add_executable(shared all_reduce.c)
target_link_libraries(shared PRIVATE roundel::roundel)

add_executable(static all_reduce.c)
target_link_libraries(static PRIVATE roundel::static)

add_executable(scoring actors/scoring.c)
roundel_add_handlers(scoring actors/scoring_handler.c)
target_link_libraries(scoring PRIVATE roundel::static m)

add_custom_target(version COMMAND roundel::cli --version)
