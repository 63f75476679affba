#pragma once

#include <string>
#include <string_view>

namespace opgraft::lang {

/// Any bytes as a string literal, or with '`' as a name in backticks.
std::string quote(std::string_view text, char mark = '"');

/// Any bytes as a name: in backticks unless it reads back as that name without them.
std::string quote_name(std::string_view name);

}  // namespace opgraft::lang
