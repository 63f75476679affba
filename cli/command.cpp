#include "cli/command.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>

#include "opgraft/model.hpp"

namespace opgraft::cli {

void print(std::string_view text) { std::fwrite(text.data(), 1, text.size(), stdout); }

bool has_colour(std::FILE* stream) {
  const char* no_colour = std::getenv("NO_COLOR");
  return isatty(fileno(stream)) != 0 && (no_colour == nullptr || *no_colour == '\0');
}

void print(const std::vector<Diagnostic>& diagnostics) {
  const bool colour = has_colour(stderr);
  std::fflush(stdout);
  for (const Diagnostic& diagnostic : diagnostics) std::fputs(render(diagnostic, colour).c_str(), stderr);
}

std::pair<std::string, std::string> split_assignment(const std::string& text, std::string_view option,
                                                     std::string_view form) {
  const size_t sign = text.rfind('=');
  if (sign == std::string::npos || sign == 0)
    throw UsageError(fmt::format("{} takes {}, not '{}'", option, form, text));
  return {text.substr(0, sign), text.substr(sign + 1)};
}

}  // namespace opgraft::cli
