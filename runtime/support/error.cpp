#include "opgraft/error.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <utility>

#include "runtime/support/utf8.hpp"

namespace opgraft {
namespace {

/// A longer source line is cut to this many characters around the caret.
constexpr int kWindow = 140;
constexpr std::string_view kCut = "...";
constexpr std::string_view kTab = "    ";

struct Palette {
  std::string_view severity, strong, margin, plain;
};

std::string_view word_for(Diagnostic::Severity severity) {
  constexpr std::array<std::string_view, 3> kWords = {"error", "warning", "note"};
  return kWords[static_cast<size_t>(severity)];
}

Palette palette_for(Diagnostic::Severity severity) {
  constexpr std::array<std::string_view, 3> kColours = {"\x1b[1;31m", "\x1b[1;33m", "\x1b[1;36m"};
  return {kColours[static_cast<size_t>(severity)], "\x1b[1m", "\x1b[34m", "\x1b[0m"};
}

/// The cells that a terminal gives a character: none to a combining accent, two to East Asian scripts and emoji.
size_t cells_of(char32_t code) {
  constexpr std::array<std::pair<char32_t, char32_t>, 7> kWide = {{{0x1100, 0x115F},
                                                                   {0x2E80, 0xA4CF},
                                                                   {0xAC00, 0xD7A3},
                                                                   {0xF900, 0xFAFF},
                                                                   {0xFF00, 0xFF60},
                                                                   {0x1F300, 0x1FAFF},
                                                                   {0x20000, 0x3FFFD}}};
  if ((code >= 0x300 && code <= 0x36F) || (code >= 0x200B && code <= 0x200F) || code == 0xFEFF) return 0;
  const auto holds = [code](const auto& range) { return code >= range.first && code <= range.second; };
  return std::any_of(kWide.begin(), kWide.end(), holds) ? 2 : 1;
}

/// A source line as it is shown, with the cells before and of its marked part.
struct Excerpt {
  std::string text;
  size_t indent = 0;
  size_t marked = 0;
};

Excerpt excerpt_of(const Diagnostic& diagnostic) {
  std::string_view rest = diagnostic.source_line;
  const int total = static_cast<int>(count_characters(rest));
  const int caret = std::max(diagnostic.column - 1, 0);
  const int first = std::clamp(caret - kWindow / 3, 0, std::max(total - kWindow, 0));
  Excerpt excerpt;
  if (first > 0) excerpt = {std::string(kCut), kCut.size()};
  for (int index = 0; !rest.empty() && index < first + kWindow; ++index) {
    const Character character = first_character(rest);
    if (index >= first) {
      const std::string shown = character.code == '\t' ? std::string(kTab) : printable(rest.substr(0, character.size));
      const size_t cells = is_printable(character) ? cells_of(character.code) : shown.size();
      excerpt.text += shown;
      if (index < caret) {
        excerpt.indent += cells;
      } else if (index - caret < diagnostic.length) {
        excerpt.marked += cells;
      }
    }
    rest.remove_prefix(character.size);
  }
  if (!rest.empty()) excerpt.text += kCut;
  return excerpt;
}

/// Further lines are indented, so that a name with a newline in it cannot pass for a message of its own.
std::string paragraph(std::string_view text) {
  std::string result;
  for (size_t end = text.find('\n'); end != std::string_view::npos; end = text.find('\n')) {
    result += printable(text.substr(0, end)) + "\n  ";
    text.remove_prefix(end + 1);
  }
  return result + printable(text);
}

std::string render_all(const std::vector<Diagnostic>& diagnostics) {
  std::string text;
  for (const Diagnostic& diagnostic : diagnostics) text += render(diagnostic);
  return text;
}

}  // namespace

std::string render(const Diagnostic& diagnostic, bool colour) {
  const Palette ink = colour ? palette_for(diagnostic.severity) : Palette{};
  std::string place = printable(diagnostic.file);
  if (diagnostic.line > 0) place += fmt::format(":{}", diagnostic.line);
  if (diagnostic.line > 0 && diagnostic.column > 0) place += fmt::format(":{}", diagnostic.column);

  std::string text = place.empty() ? "" : fmt::format("{}{}:{} ", ink.strong, place, ink.plain);
  text += fmt::format("{}{}:{} {}\n", ink.severity, word_for(diagnostic.severity), ink.plain,
                      paragraph(diagnostic.message));
  if (diagnostic.line > 0 && !diagnostic.source_line.empty()) {
    const Excerpt excerpt = excerpt_of(diagnostic);
    const std::string number = fmt::format("{:>5}", diagnostic.line);
    text += fmt::format("{}{} |{} {}\n", ink.margin, number, ink.plain, excerpt.text);
    if (diagnostic.column > 0) {
      text += fmt::format("{}{:{}} |{} {}{}{}{}\n", ink.margin, "", number.size(), ink.plain,
                          std::string(excerpt.indent, ' '), ink.severity,
                          std::string(std::max<size_t>(excerpt.marked, 1), '^'), ink.plain);
    }
  }
  if (!diagnostic.hint.empty()) {
    text += fmt::format("  {}hint:{} {}\n", ink.strong, ink.plain, paragraph(diagnostic.hint));
  }
  return text;
}

Error::Error(std::string message) : Error({}, std::move(message)) {}

Error::Error(std::string file, std::string message, std::string hint)
    : Error(
          std::vector<Diagnostic>{{.message = std::move(message), .hint = std::move(hint), .file = std::move(file)}}) {}

Error::Error(std::vector<Diagnostic> diagnostics)
    : std::runtime_error(render_all(diagnostics)), diagnostics_(std::move(diagnostics)) {}

}  // namespace opgraft
