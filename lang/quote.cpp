#include "lang/quote.hpp"

#include <algorithm>
#include <array>
#include <tao/pegtl/memory_input.hpp>
#include <tao/pegtl/parse.hpp>

#include "lang/grammar.hpp"
#include "runtime/support/utf8.hpp"

namespace opgraft::lang {

namespace {

bool is_plain_name(std::string_view name) {
  tao::pegtl::memory_input<tao::pegtl::tracking_mode::lazy> input(name.data(), name.size(), "");
  return tao::pegtl::parse<tao::pegtl::seq<grammar::plain_name, tao::pegtl::eof>>(input);
}

}  // namespace

std::string quote(std::string_view text, char mark) {
  std::string escaped;
  for (const char letter : text) {
    if (letter == mark || letter == '\\' || letter == '\n' || letter == '\t') escaped += '\\';
    escaped += letter == '\n' ? 'n' : letter == '\t' ? 't' : letter;
  }
  return mark + printable(escaped) + mark;
}

std::string quote_name(std::string_view name) {
  constexpr std::array<std::string_view, 10> kReserved = {"_",   "none", "true", "false", "inf",
                                                          "nan", "not",  "None", "True",  "False"};
  const bool reserved = std::find(kReserved.begin(), kReserved.end(), name) != kReserved.end();
  return is_plain_name(name) && !reserved ? std::string(name) : quote(name, '`');
}

}  // namespace opgraft::lang
