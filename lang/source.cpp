#include "lang/source.hpp"

#include <algorithm>
#include <utility>

#include "runtime/support/utf8.hpp"

namespace opgraft::lang {

Diagnostic diagnose(Span span, std::string message, std::string hint, Diagnostic::Severity severity) {
  Diagnostic diagnostic{.severity = severity, .message = std::move(message), .hint = std::move(hint)};
  if (span.source == nullptr) return diagnostic;

  const std::string_view text = span.source->text;
  const std::string_view before = text.substr(0, span.begin);
  size_t line_begin = before.rfind('\n') + 1;
  if (line_begin == 0 && before.starts_with(kByteOrderMark)) line_begin = kByteOrderMark.size();
  std::string_view line = text.substr(line_begin, text.find('\n', span.begin) - line_begin);
  if (line.ends_with('\r')) line.remove_suffix(1);
  const size_t offset = std::min(span.begin - line_begin, line.size());

  diagnostic.file = span.source->path;
  diagnostic.line = 1 + static_cast<int>(std::count(before.begin(), before.end(), '\n'));
  diagnostic.column = 1 + static_cast<int>(count_characters(line.substr(0, offset)));
  diagnostic.length = static_cast<int>(count_characters(line.substr(offset, span.end - span.begin)));
  diagnostic.source_line = line;
  return diagnostic;
}

void fail(Span span, std::string message, std::string hint) {
  throw Error(std::vector<Diagnostic>{diagnose(span, std::move(message), std::move(hint))});
}

}  // namespace opgraft::lang
