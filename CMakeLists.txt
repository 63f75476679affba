cmake_minimum_required(VERSION 3.22)
project(opgraft VERSION 0.1.0 LANGUAGES CXX)

option(OPGRAFT_TESTS "Build the unit tests" OFF)
option(OPGRAFT_STATIC "Link the C++ libraries into the command" ON)
if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
  set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG" CACHE STRING "" FORCE)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
add_compile_options(-Wall -Wextra -Wno-missing-field-initializers)

include(runtime/dependencies.cmake)
include(stdlib/embed.cmake)

file(GLOB_RECURSE library_sources CONFIGURE_DEPENDS lang/*.cpp runtime/*.cpp)
add_library(opgraft_library STATIC ${library_sources} ${embedded_stdlib})
set_target_properties(opgraft_library PROPERTIES OUTPUT_NAME opgraft)
target_include_directories(opgraft_library PUBLIC . runtime/support runtime/api)
target_link_libraries(opgraft_library PUBLIC opgraft_dependencies)
# Whole models of weights pass through these loops, which GCC would not vectorise at -O2.
set_source_files_properties(
  runtime/tensor/convert.cpp runtime/tensor/kernels/eigen.cpp runtime/tensor/kernels/formula.cpp
  runtime/tensor/kernels/layout.cpp PROPERTIES COMPILE_OPTIONS "-O2;-ftree-vectorize")

file(GLOB_RECURSE command_sources CONFIGURE_DEPENDS cli/*.cpp)
if(command_sources)
  add_executable(opgraft ${command_sources})
  target_compile_definitions(opgraft PRIVATE OPGRAFT_VERSION="${PROJECT_VERSION}")
  target_link_libraries(opgraft PRIVATE opgraft_library)
  if(OPGRAFT_STATIC)
    opgraft_link_statically(opgraft)
  endif()
endif()

if(OPGRAFT_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
