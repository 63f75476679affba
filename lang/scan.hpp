#pragma once

#include <algorithm>
#include <array>
#include <string_view>

/// For finding one's way in a text without its tree: after a syntax error, among comments, or while it is typed.
namespace opgraft::lang {

inline constexpr std::array<std::string_view, 9> kItemWords = {"rule",     "pattern", "fn",   "op",    "extend",
                                                               "pipeline", "graph",   "test", "import"};
inline constexpr std::array<std::string_view, 9> kStatementWords = {"match", "where", "let",   "emit",  "output",
                                                                    "error", "given", "apply", "expect"};

inline bool is_ascii_word_byte(char byte) {
  return byte == '_' || (byte >= '0' && byte <= '9') || ((byte | 0x20) >= 'a' && (byte | 0x20) <= 'z');
}

inline bool is_word_byte(char byte) { return is_ascii_word_byte(byte) || (byte & 0x80) != 0; }

/// Where the comment, string or backticked name that opens at `start` ends: at its closing mark or its line's end.
inline size_t end_of_comment_or_quote(std::string_view text, size_t start) {
  const bool is_comment = text[start] == '#';
  size_t at = start + 1;
  for (; at < text.size() && text[at] != '\n' && (is_comment || text[at] != text[start]); ++at) {
    if (!is_comment && text[at] == '\\') ++at;
  }
  return std::min(at, text.size());
}

}  // namespace opgraft::lang
