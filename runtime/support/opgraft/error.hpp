#pragma once

#include <cstdint>
#include <stdexcept>
#include <string>
#include <vector>

namespace opgraft {

/// One message about a file, with the place in it where there is one.
struct Diagnostic {
  enum class Severity : uint8_t { Error, Warning, Note };

  Severity severity = Severity::Error;
  std::string message;
  std::string hint;  ///< What to do about it: "did you mean `Relu`?".
  std::string file;
  int line = 0;    ///< From 1; 0 when the message has no place in a text.
  int column = 0;  ///< From 1, in characters.
  int length = 0;  ///< Characters to underline.
  std::string source_line;
};

/// `file:line:column: error: message`, then the source line, a caret and the hint. Ends with a newline.
std::string render(const Diagnostic& diagnostic, bool colour = false);

/// Bad input or a failed check. `what()` is the rendered diagnostics.
class Error : public std::runtime_error {
 public:
  explicit Error(std::string message);
  Error(std::string file, std::string message, std::string hint = {});
  explicit Error(std::vector<Diagnostic> diagnostics);

  const std::vector<Diagnostic>& diagnostics() const { return diagnostics_; }

 private:
  std::vector<Diagnostic> diagnostics_;
};

}  // namespace opgraft
