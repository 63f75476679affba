find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
                OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(nanobind CONFIG REQUIRED)

nanobind_add_module(_core NB_SUPPRESS_WARNINGS module.cpp convert.cpp)
target_include_directories(_core PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(_core PRIVATE opgraft::opgraft)
# Other extensions in the process bring their own fmt, zlib and the like.
target_link_options(_core PRIVATE $<$<PLATFORM_ID:Linux>:LINKER:--exclude-libs,ALL>)

if(SKBUILD)
  install(TARGETS _core LIBRARY DESTINATION opgraft)
  install(TARGETS opgraft RUNTIME DESTINATION ${SKBUILD_SCRIPTS_DIR})
else()
  # With this folder of the build on its path, Python finds the package as it stands in the checkout.
  set_target_properties(_core PROPERTIES LIBRARY_OUTPUT_DIRECTORY opgraft)
  file(MAKE_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/opgraft)
  file(GLOB package_files CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} opgraft/*.py)
  foreach(file IN LISTS package_files)
    file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/${file} ${CMAKE_CURRENT_BINARY_DIR}/${file} SYMBOLIC)
  endforeach()
endif()
