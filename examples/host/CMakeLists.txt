cmake_minimum_required(VERSION 3.22)
project(host LANGUAGES CXX)

find_package(opgraft 0.1 REQUIRED)
add_executable(host main.cpp)
target_link_libraries(host PRIVATE opgraft::opgraft)
