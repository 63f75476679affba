#include "lang/syntax_error.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <span>

#include "lang/scan.hpp"
#include "runtime/support/suggest.hpp"
#include "runtime/support/utf8.hpp"

namespace opgraft::lang {
namespace {

using namespace std::string_view_literals;

constexpr std::array kPairs = {"=="sv, "!="sv, "<="sv, ">="sv, "//"sv, "/*"sv, "&&"sv,
                               "||"sv, "++"sv, "??"sv, "->"sv, "=>"sv, "**"sv, ".."sv};
constexpr std::array kGuardOperators = {"!="sv, "<"sv, "<="sv, ">="sv, "and"sv, "or"sv, "in"sv, "if"sv, "++"sv, "??"sv};
constexpr std::array kCurlyQuotes = {"\u201C"sv, "\u201D"sv, "\u2018"sv, "\u2019"sv};
constexpr size_t kMaxQuoted = 40;

struct Habit {
  std::string_view token, hint;
};

/// What people bring from Python and C.
constexpr std::array<Habit, 17> kHabits = {{
    {"//", "comments start with `#`"},
    {"/*", "comments start with `#`"},
    {";", "statements need nothing between them: leave out the `;`"},
    {"&&", "write `and`"},
    {"&", "write `and`"},
    {"||", "write `or` between conditions and `|` between patterns"},
    {"!", "write `not`"},
    {"'", "strings go in double quotes"},
    {"**", "write `Pow(a, b)` for a power"},
    {"^", "write `Pow(a, b)` for a power"},
    {"\\", "a line break means nothing, so it needs no `\\`"},
    {".", "values have no fields or methods: write `shape(x)`, not `x.shape`"},
    {"def", "write `fn name(parameters) = value`"},
    {"return", "write `emit`"},
    {"elif", "write `a if c else b if d else e`"},
    {"from", "write `import \"std/name\"` or `import \"./other.rules\"`"},
    {"=>", "a rule is `rule name { match PATTERN emit REPLACEMENT }`"},
}};

bool among(std::string_view word, std::span<const std::string_view> words) {
  return std::find(words.begin(), words.end(), word) != words.end();
}

std::string_view token_at(std::string_view text, size_t offset) {
  text.remove_prefix(offset);
  if (text.empty()) return text;
  if (is_ascii_word_byte(text[0]))
    return {text.begin(), std::find_if_not(text.begin(), text.end(), is_ascii_word_byte)};
  return text.substr(0, among(text.substr(0, 2), kPairs) ? 2 : first_character(text).size);
}

std::string_view line_before(std::string_view text, size_t offset) {
  const std::string_view before = text.substr(0, offset);
  return before.substr(before.rfind('\n') + 1);
}

bool opens_line(std::string_view text, size_t offset) {
  return line_before(text, offset).find_first_not_of(" \t") == std::string_view::npos;
}

std::string describe(std::string_view token) {
  if (token.empty()) return "the end of the file";
  if (token == "\n" || token == "\r") return "the end of the line";
  if (token == "\"") return "a string";
  if (token == "`") return "a name in backticks";
  const Character character = first_character(token);
  if (character.valid && character.code > 0x7F) {
    return fmt::format("`{}` (U+{:04X})", token, static_cast<uint32_t>(character.code));
  }
  return fmt::format("`{}{}`", token.substr(0, kMaxQuoted), token.size() > kMaxQuoted ? "..." : "");
}

/// The words that a list of expectations has in backticks.
std::vector<std::string_view> words_in(std::string_view expected) {
  std::vector<std::string_view> words;
  for (size_t at = expected.find('`'); at != std::string_view::npos; at = expected.find('`', at + 1)) {
    const std::string_view word = token_at(expected, at + 1);
    if (!word.empty() && is_ascii_word_byte(word[0])) words.push_back(word);
  }
  return words;
}

/// For a token that is right elsewhere in the language.
std::string_view misplaced_hint(const Mismatch& mismatch, std::string_view token) {
  const bool in_parentheses = mismatch.opener && mismatch.source->text[*mismatch.opener] == '(';
  if (token == "==") return "write `=` to give a value; `==` compares, and belongs in a `where`";
  if (token == ":" && mismatch.expected.ends_with("`{`")) return "a block goes in braces: `{ .. }`";
  if (token == "for" && in_parentheses) return "a comprehension goes in square brackets: `all([.. for x in xs])`";
  if (token == "," && mismatch.expected.starts_with("`match`")) return "several values go in parentheses: `(a, b)`";
  if (mismatch.in_pattern)
    return among(token, kGuardOperators) ? "a condition goes in a `where` after the pattern" : "";
  if (token == "=") return "write `==` to compare, or `let name = ..` to name a value";
  if (token == "|") return "`|` is for patterns: write `or` between conditions";
  if (token == "@") return "`@` is for patterns: write `MatMul(a, b)` for a matrix product";
  return token == "~" ? "`~` is for patterns" : "";
}

std::string_view habit_hint(std::string_view token) {
  const auto habit = std::find_if(kHabits.begin(), kHabits.end(), [&](const Habit& row) { return row.token == token; });
  return habit == kHabits.end() ? "" : habit->hint;
}

std::string hint_for(const Mismatch& mismatch, std::string_view token) {
  const std::string_view text = mismatch.source->text;
  const std::string_view line = line_before(text, mismatch.offset);
  if (token.empty()) return {};
  if (!first_character(token).valid || token[0] == '\0') return "this is not UTF-8 text";
  if (among(token, kCurlyQuotes)) return "strings go in straight double quotes: \"..\"";
  // The first half of `/*`, `**` and `||` is an operator, so the parser stops at the second.
  std::string_view hint = line.empty() ? "" : habit_hint(text.substr(mismatch.offset - 1, 2));
  if (hint.empty()) hint = habit_hint(token);
  if (hint.empty() && line.find("// ") != std::string_view::npos && is_ascii_word_byte(token[0])) {
    hint = "`//` divides; comments start with `#`";
  }
  if (hint.empty()) hint = misplaced_hint(mismatch, token);
  if (!hint.empty()) return std::string(hint);

  const std::string_view after = text.substr(mismatch.offset + token.size(), 3);
  if (mismatch.expected.starts_with("`match`") && after == " = ") return fmt::format("write `let {} = ..`", token);
  return did_you_mean(token, words_in(mismatch.expected));
}

/// Whether the token plainly belongs after the bracket that is open.
bool lies_outside(const Mismatch& mismatch, std::string_view token) {
  const char opener = mismatch.source->text[*mismatch.opener];
  if (token.empty() || (opener != '{' && token == "}")) return true;
  const bool starts_something = among(token, kItemWords) || (opener != '{' && among(token, kStatementWords));
  return (starts_something && opens_line(mismatch.source->text, mismatch.offset)) || (opener != '{' && token == "{");
}

}  // namespace

SyntaxError explain(const Mismatch& mismatch) {
  const std::string_view text = mismatch.source->text;
  // Keywords are contextual, so when an operand is missing the word that opens the next line is taken for it.
  if (const auto& name = mismatch.previous_name;
      name && opens_line(text, name->begin) &&
      (among(name->text(), kItemWords) || among(name->text(), kStatementWords))) {
    return explain(
        {mismatch.source, name->begin, mismatch.in_pattern ? "a pattern" : "an expression", mismatch.opener});
  }
  const std::string_view token = token_at(text, mismatch.offset);
  const Span span{mismatch.source, mismatch.offset, mismatch.offset + static_cast<uint32_t>(token.size())};
  Diagnostic diagnostic = diagnose(span, fmt::format("expected {}, found {}", mismatch.expected, describe(token)),
                                   hint_for(mismatch, token));
  if (mismatch.opener && lies_outside(mismatch, token)) {
    const Span opener{mismatch.source, *mismatch.opener, *mismatch.opener + 1};
    diagnostic = diagnose(opener, fmt::format("this `{}` is never closed", opener.text()),
                          fmt::format("on line {}: {}", diagnostic.line, diagnostic.message));
  }
  return {std::move(diagnostic), mismatch.offset};
}

uint32_t next_item(std::string_view text, uint32_t broken, uint32_t offset) {
  const size_t indent = line_before(text, broken).size();
  size_t line = offset - line_before(text, offset).size();
  while (line < text.size()) {
    const size_t word = std::min(text.find_first_not_of(" \t", line), text.size());
    if (word > broken && word >= offset && word - line <= indent && among(token_at(text, word), kItemWords)) {
      return static_cast<uint32_t>(word);
    }
    line = std::min(text.find('\n', word), text.size()) + 1;
  }
  return static_cast<uint32_t>(text.size());
}

}  // namespace opgraft::lang
