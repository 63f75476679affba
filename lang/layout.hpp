#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

/// Breaks nested pieces of text into lines. It knows nothing of the language.
namespace opgraft::lang {

struct Comment {
  std::string_view text;
  uint32_t offset = 0;
  /// It ends a line of code.
  bool trailing = false;
  bool after_blank = false;
};

/// What comes between a box and the one before it.
struct Joint {
  enum class Break : uint8_t {
    Never,
    IfFull,     ///< If the box does not fit on the line, or the one before took several.
    IfCheaper,  ///< If that, at `cost`, beats breaking inside the box.
    Together,   ///< Unless the whole parent fits on one line.
    Always,
  };

  /// The cost of any other break.
  static constexpr int kLineCost = 2;

  Break breaks = Break::Never;
  /// Written when there is no break.
  bool space = false;
  /// After a break, from the column where the parent starts.
  int indent = 0;
  int cost = kLineCost;
  bool blank_line = false;
  /// They force a break.
  std::vector<Comment> comments;
  /// Of comments on lines of their own, from the box.
  int comment_indent = 0;
};

/// A text, then parts.
struct Box {
  std::string text;
  std::vector<Box> parts;
  Joint joint;
};

/// The cheapest layout that the joints allow. A line passes `columns` only when no break can help it.
std::string lay_out(const Box& box, int columns);

}  // namespace opgraft::lang
