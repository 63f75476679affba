#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "lang/source.hpp"

namespace opgraft::lang {

/// Ends the parsing of one item. The next item starts at `offset` or later.
struct SyntaxError {
  Diagnostic diagnostic;
  uint32_t offset = 0;
};

/// What the parser knew when the grammar did not match.
struct Mismatch {
  const Source* source = nullptr;
  uint32_t offset = 0;
  std::string_view expected;
  /// The innermost bracket that is open.
  std::optional<uint32_t> opener;
  /// The token before, if it was taken for a name.
  std::optional<Span> previous_name;
  bool in_pattern = false;
};

/// Says what was expected and found, and guesses what was meant.
SyntaxError explain(const Mismatch& mismatch);

/// The first word at or after `offset` that can start an item and opens a line indented no further than the item
/// that starts at `broken`; or the end of the text.
uint32_t next_item(std::string_view text, uint32_t broken, uint32_t offset);

}  // namespace opgraft::lang
