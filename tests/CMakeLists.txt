add_library(opgraft_catch INTERFACE)
find_package(Catch2 3 QUIET)
if(Catch2_FOUND)
  target_link_libraries(opgraft_catch INTERFACE Catch2::Catch2WithMain)
else()
  opgraft_use_headers(opgraft_catch catch2 catch2/catch.hpp github.com/catchorg/Catch2 v2.13.10 single_include)
endif()

file(GLOB unit_sources CONFIGURE_DEPENDS unit/*.cpp)
add_executable(unit_tests ${unit_sources})
# Optimising Catch2's macros takes longer than the tests do.
target_compile_options(unit_tests PRIVATE -O0)
target_link_libraries(unit_tests PRIVATE opgraft_library opgraft_catch)
add_test(NAME unit COMMAND unit_tests WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})

file(GLOB_RECURSE rule_files CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR}
     ${PROJECT_SOURCE_DIR}/stdlib/*.rules ${PROJECT_SOURCE_DIR}/examples/*.rules rules/*.rules)
foreach(file IN LISTS rule_files)
  add_test(NAME ${file} COMMAND opgraft test ${file} WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
endforeach()

# Needs Clang, with everything compiled for it: see `./dev fuzz`.
add_executable(fuzz EXCLUDE_FROM_ALL fuzz/fuzz.cpp)
target_link_libraries(fuzz PRIVATE opgraft_library)
target_link_options(fuzz PRIVATE -fsanitize=fuzzer)

add_test(NAME mutate COMMAND opgraft test --mutate --mutants 600 --seed 1 stdlib WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
