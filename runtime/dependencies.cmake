# Defines `opgraft_dependencies`, from installed libraries where there are any and from pinned releases otherwise.
include(FetchContent)
add_library(opgraft_dependencies INTERFACE)

# Gives `target` a header-only library. `folder` is the one in its repository that holds `header`.
function(opgraft_use_headers target name header repository tag folder)
  find_path(OPGRAFT_${name}_HEADERS ${header} PATH_SUFFIXES eigen3)
  set(headers ${OPGRAFT_${name}_HEADERS})
  if(NOT headers)
    # No such subfolder exists, which keeps the library's own build out of ours.
    FetchContent_Declare(${name} GIT_REPOSITORY https://${repository}.git GIT_TAG ${tag} GIT_SHALLOW ON SOURCE_SUBDIR none)
    FetchContent_MakeAvailable(${name})
    set(headers ${${name}_SOURCE_DIR}/${folder})
  endif()
  target_include_directories(${target} SYSTEM INTERFACE ${headers})
endfunction()

function(opgraft_use_library name repository tag)
  find_package(${name} QUIET)
  if(NOT ${name}_FOUND)
    set(CMAKE_POSITION_INDEPENDENT_CODE ON)
    FetchContent_Declare(${name} GIT_REPOSITORY https://${repository}.git GIT_TAG ${tag} GIT_SHALLOW ON)
    FetchContent_MakeAvailable(${name})
  endif()
  target_link_libraries(opgraft_dependencies INTERFACE ${name}::${name})
endfunction()

opgraft_use_library(fmt github.com/fmtlib/fmt 9.1.0)
opgraft_use_library(pugixml github.com/zeux/pugixml v1.13)
opgraft_use_headers(opgraft_dependencies cli11 CLI/CLI.hpp github.com/CLIUtils/CLI11 v2.1.2 include)
opgraft_use_headers(opgraft_dependencies eigen Eigen/Core gitlab.com/libeigen/eigen 3.4.0 .)
opgraft_use_headers(opgraft_dependencies json nlohmann/json.hpp github.com/nlohmann/json v3.11.2 include)
opgraft_use_headers(opgraft_dependencies pegtl tao/pegtl.hpp github.com/taocpp/PEGTL 3.2.7 include)
opgraft_use_headers(opgraft_dependencies protozero protozero/varint.hpp github.com/mapbox/protozero v1.7.1 include)
opgraft_use_headers(opgraft_dependencies robin_map tsl/robin_map.h github.com/Tessil/robin-map v1.2.1 include)
opgraft_use_headers(opgraft_dependencies xxhash xxhash.h github.com/Cyan4973/xxHash v0.8.1 .)

find_library(OPGRAFT_MINIZIP minizip)
if(OPGRAFT_MINIZIP)
  target_link_libraries(opgraft_dependencies INTERFACE ${OPGRAFT_MINIZIP})
else()
  enable_language(C)
  FetchContent_Declare(zlib GIT_REPOSITORY https://github.com/madler/zlib.git GIT_TAG v1.3.1 GIT_SHALLOW ON SOURCE_SUBDIR none)
  FetchContent_MakeAvailable(zlib)
  set(zlib_sources adler32 crc32 deflate inffast inflate inftrees trees zutil
      contrib/minizip/ioapi contrib/minizip/unzip contrib/minizip/zip)
  list(TRANSFORM zlib_sources REPLACE ".+" "${zlib_SOURCE_DIR}/\\0.c")
  add_library(opgraft_minizip STATIC ${zlib_sources})
  set_target_properties(opgraft_minizip PROPERTIES POSITION_INDEPENDENT_CODE ON)
  target_include_directories(opgraft_minizip SYSTEM PUBLIC ${zlib_SOURCE_DIR} ${zlib_SOURCE_DIR}/contrib)
  target_link_libraries(opgraft_dependencies INTERFACE opgraft_minizip)
endif()

find_package(Threads REQUIRED)
target_link_libraries(opgraft_dependencies INTERFACE Threads::Threads)

# Leaves a program needing only the C library, so that it starts sooner and can be copied to another machine.
function(opgraft_link_statically program)
  target_link_options(${program} PRIVATE -static-libstdc++ -static-libgcc LINKER:--as-needed)
  # These come before the shared libraries of the same names, which the linker then drops.
  foreach(name pugixml minizip z)
    find_library(OPGRAFT_${name}_ARCHIVE lib${name}.a)
    if(OPGRAFT_${name}_ARCHIVE)
      target_link_libraries(${program} PRIVATE ${OPGRAFT_${name}_ARCHIVE})
    endif()
  endforeach()
  # Debian ships fmt only as a shared library, but its headers hold the source.
  if(NOT TARGET fmt)
    file(CONFIGURE OUTPUT fmt.cpp CONTENT [[
#include <fmt/format-inl.h>
template auto fmt::detail::thousands_sep_impl<char>(locale_ref) -> thousands_sep_result<char>;
template auto fmt::detail::decimal_point_impl<char>(locale_ref) -> char;
]])
    target_sources(${program} PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/fmt.cpp)
  endif()
endfunction()
