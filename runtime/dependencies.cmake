# Defines `opgraft_dependencies`, the headers to compile against, and `opgraft_bundle`, which adds the compiled
# libraries. Each comes from the system if it is there, and from a pinned release otherwise.
include(FetchContent)
add_library(opgraft_dependencies INTERFACE)

# Sets `result` to the folder of a release's sources. Its own build stays out of ours, since no subfolder is `none`.
function(opgraft_fetch result name repository tag)
  FetchContent_Declare(opgraft_${name}
    GIT_REPOSITORY https://${repository}.git GIT_TAG ${tag} GIT_SHALLOW ON SOURCE_SUBDIR none)
  FetchContent_MakeAvailable(opgraft_${name})
  set(${result} ${opgraft_${name}_SOURCE_DIR} PARENT_SCOPE)
endfunction()

# Gives `target` a library's headers. `folder` is the one in its repository that holds `header`.
function(opgraft_use_headers target name header repository tag folder)
  find_path(OPGRAFT_${name}_HEADERS ${header} PATH_SUFFIXES eigen3)
  set(headers ${OPGRAFT_${name}_HEADERS})
  if(NOT headers)
    opgraft_fetch(sources ${name} ${repository} ${tag})
    set(headers ${sources}/${folder})
  endif()
  target_include_directories(${target} SYSTEM INTERFACE ${headers})
endfunction()

opgraft_use_headers(opgraft_dependencies eigen Eigen/Core gitlab.com/libeigen/eigen 3.4.0 .)
opgraft_use_headers(opgraft_dependencies fmt fmt/format-inl.h github.com/fmtlib/fmt 9.1.0 include)
opgraft_use_headers(opgraft_dependencies json nlohmann/json.hpp github.com/nlohmann/json v3.11.2 include)
opgraft_use_headers(opgraft_dependencies pegtl tao/pegtl.hpp github.com/taocpp/PEGTL 3.2.7 include)
opgraft_use_headers(opgraft_dependencies protozero protozero/varint.hpp github.com/mapbox/protozero v1.7.1 include)
opgraft_use_headers(opgraft_dependencies robin_map tsl/robin_map.h github.com/Tessil/robin-map v1.2.1 include)
opgraft_use_headers(opgraft_dependencies xxhash xxhash.h github.com/Cyan4973/xxHash v0.8.1 .)
target_compile_definitions(opgraft_dependencies INTERFACE FMT_SHARED)

# Links a library of the system. An archive is installed beside ours, so that a host needs nothing else.
function(opgraft_link_found library file)
  if(NOT file MATCHES "\\.a$")
    target_link_libraries(${library} PRIVATE ${file})
    return()
  endif()
  cmake_path(GET file FILENAME name)
  set(folder ${CMAKE_INSTALL_LIBDIR}/opgraft)
  target_link_libraries(${library} PRIVATE $<BUILD_INTERFACE:${file}> $<INSTALL_INTERFACE:$<INSTALL_PREFIX>/${folder}/${name}>)
  # Debian's zlib archive can go into a shared library only if its symbols stay private.
  target_link_options(${library} INTERFACE $<$<PLATFORM_ID:Linux>:LINKER:--exclude-libs,${name}>)
  if(OPGRAFT_INSTALL)
    install(FILES ${file} DESTINATION ${folder})
  endif()
endfunction()

find_library(OPGRAFT_PUGIXML_LIBRARY NAMES libpugixml.a pugixml)
find_library(OPGRAFT_MINIZIP_LIBRARY NAMES libminizip.a minizip)
find_library(OPGRAFT_ZLIB_LIBRARY NAMES libz.a z)
if(NOT OPGRAFT_MINIZIP_LIBRARY OR NOT OPGRAFT_ZLIB_LIBRARY)
  enable_language(C)
endif()
find_package(Threads REQUIRED)

function(opgraft_bundle library)
  # Debian ships fmt only as a shared library, but its headers hold the source.
  file(CONFIGURE OUTPUT fmt.cpp CONTENT [[
#include <fmt/format-inl.h>
template auto fmt::detail::thousands_sep_impl<char>(locale_ref) -> thousands_sep_result<char>;
template auto fmt::detail::decimal_point_impl<char>(locale_ref) -> char;
]])
  target_sources(${library} PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/fmt.cpp)

  if(OPGRAFT_PUGIXML_LIBRARY)
    opgraft_use_headers(opgraft_dependencies pugixml pugixml.hpp github.com/zeux/pugixml v1.13 src)
    opgraft_link_found(${library} ${OPGRAFT_PUGIXML_LIBRARY})
  else()
    opgraft_fetch(pugixml pugixml github.com/zeux/pugixml v1.13)
    target_include_directories(opgraft_dependencies SYSTEM INTERFACE ${pugixml}/src)
    target_sources(${library} PRIVATE ${pugixml}/src/pugixml.cpp)
  endif()

  if(OPGRAFT_MINIZIP_LIBRARY AND OPGRAFT_ZLIB_LIBRARY)
    opgraft_link_found(${library} ${OPGRAFT_MINIZIP_LIBRARY})
    opgraft_link_found(${library} ${OPGRAFT_ZLIB_LIBRARY})
  else()
    opgraft_fetch(zlib zlib github.com/madler/zlib v1.3.1)
    set(sources adler32 crc32 deflate inffast inflate inftrees trees zutil
        contrib/minizip/ioapi contrib/minizip/unzip contrib/minizip/zip)
    list(TRANSFORM sources REPLACE ".+" "${zlib}/\\0.c")
    target_include_directories(opgraft_dependencies SYSTEM INTERFACE ${zlib} ${zlib}/contrib)
    target_sources(${library} PRIVATE ${sources})
  endif()

  target_link_libraries(${library} PUBLIC $<BUILD_INTERFACE:opgraft_dependencies> PRIVATE Threads::Threads)
endfunction()
