# Included, this sets `embedded_stdlib` to a generated source file that holds every `.rules` file below this folder.
# Run as a script, it writes that file.
if(CMAKE_SCRIPT_MODE_FILE)
  file(GLOB_RECURSE names RELATIVE ${CMAKE_CURRENT_LIST_DIR} ${CMAKE_CURRENT_LIST_DIR}/*.rules)
  set(rows "")
  foreach(name IN LISTS names)
    file(READ ${CMAKE_CURRENT_LIST_DIR}/${name} text)
    string(REGEX REPLACE "\\.rules$" "" name ${name})
    string(APPEND rows "{\"std/${name}\", R\"rules(${text})rules\"sv},\n")
  endforeach()
  file(WRITE ${OUTPUT} "#include \"lang/stdlib.hpp\"\nusing namespace std::literals;\nnamespace opgraft::lang {\n"
       "static constexpr LibraryFile kFiles[] = {\n${rows}};\n"
       "std::span<const LibraryFile> standard_library() { return kFiles; }\n}\n")
else()
  file(GLOB_RECURSE stdlib_files CONFIGURE_DEPENDS ${CMAKE_CURRENT_LIST_DIR}/*.rules)
  set(embedded_stdlib ${CMAKE_CURRENT_BINARY_DIR}/stdlib.cpp)
  # The list is a dependency too, so that removing a file regenerates the source.
  file(CONFIGURE OUTPUT stdlib.list CONTENT "${stdlib_files}")
  add_custom_command(
    OUTPUT ${embedded_stdlib}
    COMMAND ${CMAKE_COMMAND} -DOUTPUT=${embedded_stdlib} -P ${CMAKE_CURRENT_LIST_FILE}
    DEPENDS ${stdlib_files} ${CMAKE_CURRENT_BINARY_DIR}/stdlib.list ${CMAKE_CURRENT_LIST_FILE})
endif()
