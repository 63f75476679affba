#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "opgraft/error.hpp"

namespace opgraft::lang {

/// The text of one file. Its path is as the user wrote it, or `std/NAME`.
struct Source {
  std::string path;
  std::string text;
};

/// A range of bytes in a source.
struct Span {
  const Source* source = nullptr;
  uint32_t begin = 0;
  uint32_t end = 0;

  std::string_view text() const { return std::string_view(source->text).substr(begin, end - begin); }
};

Diagnostic diagnose(Span span, std::string message, std::string hint = {},
                    Diagnostic::Severity severity = Diagnostic::Severity::Error);

/// Throws `Error` with that one diagnostic.
[[noreturn]] void fail(Span span, std::string message, std::string hint = {});

}  // namespace opgraft::lang
