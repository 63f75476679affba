// For tools that show a model's names or edit rules files.
#pragma once

#include <string>
#include <string_view>

namespace opgraft {

/// The text with `\xNN` for each byte that a terminal would obey or hide.
std::string printable(std::string_view text);

/// A byte that starts no well-formed UTF-8 sequence is a character that is not `valid`.
struct Character {
  char32_t code = 0;
  size_t size = 1;
  bool valid = true;
};

/// The text must not be empty.
Character first_character(std::string_view text);

/// These two throw `Error` with the path and the cause. A file is written whole or not at all.
std::string read_file(const std::string& path);
void write_file(const std::string& path, std::string_view bytes);

}  // namespace opgraft
