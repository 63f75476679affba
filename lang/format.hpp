#pragma once

#include <string>

#include "lang/source.hpp"

namespace opgraft::lang {

constexpr int kFormatColumns = 120;

/// The text in the one canonical layout. Comments, single blank lines, parentheses, the spelling of literals and the
/// kind of line ending stay as written. Throws `Error` on a syntax error.
std::string format_source(Source source, int columns = kFormatColumns);

}  // namespace opgraft::lang
