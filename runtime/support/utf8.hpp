#pragma once

#include <string>
#include <string_view>

namespace opgraft {

constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";

/// The first character of a text. A byte that starts no well-formed sequence is a character that is not `valid`.
struct Character {
  char32_t code = 0;
  size_t size = 1;
  bool valid = true;
};

/// The text must not be empty.
Character first_character(std::string_view text);

size_t count_characters(std::string_view text);

/// False for what a terminal would obey or hide: control codes, marks that reorder text, and stray bytes.
bool is_printable(Character character);

/// The text with `\xNN` for each byte of a character that is not printable.
std::string printable(std::string_view text);

}  // namespace opgraft
