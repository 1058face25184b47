# A user's project, which has no C compiler.
cmake_minimum_required(VERSION 3.20)
project(user LANGUAGES CXX)
find_package(roundel 0.1 REQUIRED)

add_executable(shared main.cpp)
target_link_libraries(shared PRIVATE roundel::roundel)

add_executable(static main.cpp)
target_link_libraries(static PRIVATE roundel::static)
