#include "lang/parser.hpp"

#include <limits>
#include <tao/pegtl/memory_input.hpp>
#include <tao/pegtl/parse.hpp>
#include <utility>

#include "lang/grammar.hpp"
#include "lang/syntax_error.hpp"
#include "runtime/support/utf8.hpp"

namespace opgraft::lang {
namespace {

/// Each message costs a pass over the text, and nobody reads more.
constexpr int kMaxSyntaxErrors = 20;

using Input = tao::pegtl::memory_input<tao::pegtl::tracking_mode::lazy, tao::pegtl::eol::lf, const char*>;

}  // namespace

std::unique_ptr<File> parse(Source source, std::vector<Diagnostic>& diagnostics, GraphSink* sink) {
  auto file = std::make_unique<File>();
  file->source = std::make_unique<const Source>(std::move(source));
  const std::string_view text = file->source->text;
  if (text.size() >= std::numeric_limits<uint32_t>::max()) {
    diagnostics.push_back({.message = "a text must be smaller than 4 GiB", .file = file->source->path});
    return file;
  }

  // Taken as a space, it would let a comment swallow the lines after it.
  for (size_t at = text.find('\r'); at != std::string_view::npos && at + 1 < text.size();
       at = text.find('\r', at + 1)) {
    if (text[at + 1] == '\n' || text[at + 1] == '\r') continue;
    const auto offset = static_cast<uint32_t>(at);
    diagnostics.push_back(diagnose({file->source.get(), offset, offset + 1}, "a line ends in a carriage return alone",
                                   "save the file with LF or CRLF line ends"));
    return file;
  }

  size_t start = text.starts_with(kByteOrderMark) ? kByteOrderMark.size() : 0;
  for (int errors = 0; errors < kMaxSyntaxErrors; ++errors) {
    TreeBuilder builder(*file, sink);
    try {
      Input input(text.data() + start, text.data() + text.size(), "");
      tao::pegtl::parse<grammar::file, grammar::action>(input, builder);
      break;
    } catch (SyntaxError& error) {
      diagnostics.push_back(std::move(error.diagnostic));
      start = next_item(text, builder.item_begin(), error.offset);
    }
  }
  return file;
}

std::unique_ptr<File> parse_without_tests(Source source) {
  auto file = std::make_unique<File>();
  file->source = std::make_unique<const Source>(std::move(source));
  const std::string_view text = file->source->text;
  TreeBuilder builder(*file, nullptr);
  for (size_t start = 0; start < text.size();) {
    const size_t test = std::min(text.find("\ntest \"", start), text.size());
    Input input(text.data() + start, text.data() + test, "");
    tao::pegtl::parse<grammar::file, grammar::action>(input, builder);
    start = test;
    do {
      start = std::min(text.find('\n', start + 1), text.size());
    } while (start + 1 < text.size() && std::string_view(" \n}").find(text[start + 1]) != std::string_view::npos);
  }
  return file;
}

}  // namespace opgraft::lang
