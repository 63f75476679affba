cmake_minimum_required(VERSION 3.22)
project(opgraft VERSION 0.1.0 LANGUAGES CXX)

option(OPGRAFT_COMMAND "Build the opgraft command" ${PROJECT_IS_TOP_LEVEL})
option(OPGRAFT_INSTALL "Install the library, its headers and the command" ${PROJECT_IS_TOP_LEVEL})
option(OPGRAFT_PYTHON "Build the Python module, for which Python needs nanobind" OFF)
option(OPGRAFT_TESTS "Build the unit tests" OFF)
option(OPGRAFT_UNITY "Compile each folder as one file" ON)
option(OPGRAFT_STATIC "Link the C++ runtime into the command" ON)
if(PROJECT_IS_TOP_LEVEL)
  set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
  if(NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
    set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG" CACHE STRING "" FORCE)
  endif()
  add_compile_options(-Wall -Wextra -Wno-missing-field-initializers $<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized>)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_EXTENSIONS OFF)

include(GNUInstallDirs)
include(runtime/dependencies.cmake)
include(stdlib/embed.cmake)

# Compiles the sources of each folder as one, which takes a third of the time and lets them inline one another.
function(opgraft_group_by_folder target)
  get_target_property(sources ${target} SOURCES)
  list(FILTER sources INCLUDE REGEX "^${PROJECT_SOURCE_DIR}/(lang|runtime|cli)/")
  foreach(source IN LISTS sources)
    cmake_path(GET source PARENT_PATH folder)
    file(RELATIVE_PATH folder ${PROJECT_SOURCE_DIR} ${folder})
    string(MAKE_C_IDENTIFIER ${folder} group)
    set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${group})
  endforeach()
  set_target_properties(${target} PROPERTIES UNITY_BUILD ${OPGRAFT_UNITY} UNITY_BUILD_MODE GROUP)
endfunction()

# With its private headers. Hosts use `opgraft::opgraft`.
file(GLOB_RECURSE library_sources CONFIGURE_DEPENDS lang/*.cpp runtime/*.cpp)
add_library(opgraft_library STATIC ${library_sources} ${embedded_stdlib})
set_target_properties(opgraft_library PROPERTIES OUTPUT_NAME opgraft EXPORT_NAME library POSITION_INDEPENDENT_CODE ON)
# Without these, code that can go into a shared library may not inline its own functions.
target_compile_options(opgraft_library PRIVATE -fno-semantic-interposition -fvisibility-inlines-hidden)
foreach(folder . runtime/support runtime/api)
  target_include_directories(opgraft_library PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/${folder}>)
endforeach()
opgraft_bundle(opgraft_library)
opgraft_group_by_folder(opgraft_library)
# It opens the namespace of the syntax tree, whose names its neighbours use for other things.
set_source_files_properties(runtime/api/editor.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
# Whole models of weights pass through these loops, which GCC would not vectorise at -O2.
set_source_files_properties(
  runtime/tensor/convert.cpp runtime/tensor/kernels/eigen.cpp runtime/tensor/kernels/formula.cpp
  runtime/tensor/kernels/layout.cpp PROPERTIES COMPILE_OPTIONS "-O2;-ftree-vectorize")

if(OPGRAFT_COMMAND)
  opgraft_use_headers(opgraft_dependencies cli11 CLI/CLI.hpp github.com/CLIUtils/CLI11 v2.1.2 include)
  file(GLOB_RECURSE command_sources CONFIGURE_DEPENDS cli/*.cpp)
  add_executable(opgraft ${command_sources})
  target_compile_definitions(opgraft PRIVATE OPGRAFT_VERSION="${PROJECT_VERSION}")
  target_link_libraries(opgraft PRIVATE opgraft_library)
  opgraft_group_by_folder(opgraft)
  if(OPGRAFT_STATIC AND CMAKE_SYSTEM_NAME STREQUAL Linux)
    # It then needs only the C library, so it starts sooner and can be copied to another machine.
    target_link_options(opgraft PRIVATE -static-libstdc++ -static-libgcc)
  endif()
endif()

include(runtime/api/package.cmake)

if(OPGRAFT_PYTHON)
  add_subdirectory(python)
endif()

if(OPGRAFT_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
