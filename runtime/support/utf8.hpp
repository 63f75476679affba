#pragma once

#include <string>
#include <string_view>

#include "opgraft/text.hpp"

namespace opgraft {

constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";

size_t count_characters(std::string_view text);

/// False for what a terminal would obey or hide: control codes, marks that reorder text, and stray bytes.
bool is_printable(Character character);

}  // namespace opgraft
