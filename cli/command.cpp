#include "cli/command.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <sstream>

#include "cli/progress_bar.hpp"
#include "opgraft/model.hpp"

namespace opgraft::cli {

void print(std::string_view text) {
  end_progress();
  std::fwrite(text.data(), 1, text.size(), stdout);
}

bool has_colour(std::FILE* stream) {
  const char* no_colour = std::getenv("NO_COLOR");
  return isatty(fileno(stream)) != 0 && (no_colour == nullptr || *no_colour == '\0');
}

void print(const std::vector<Diagnostic>& diagnostics) {
  end_progress();
  const bool colour = has_colour(stderr);
  std::fflush(stdout);
  for (const Diagnostic& diagnostic : diagnostics) std::fputs(render(diagnostic, colour).c_str(), stderr);
}

std::vector<std::string> files_in(const std::vector<std::string>& paths) {
  namespace fs = std::filesystem;
  std::vector<std::string> files;
  for (const std::string& path : paths) {
    if (!fs::is_directory(path)) {
      files.push_back(path);
      continue;
    }
    const auto first = std::ssize(files);
    for (const fs::directory_entry& entry : fs::recursive_directory_iterator(path)) {
      // A link may lead out of the folder that was named.
      if (entry.path().extension() == ".rules" && fs::is_regular_file(entry.symlink_status()))
        files.push_back(entry.path());
    }
    std::sort(files.begin() + first, files.end());
  }
  return files;
}

std::vector<std::string> split_at_commas(const std::vector<std::string>& texts) {
  std::vector<std::string> parts;
  for (const std::string& text : texts) {
    std::istringstream stream(text);
    for (std::string part; std::getline(stream, part, ',');) parts.push_back(part);
  }
  return parts;
}

std::pair<std::string, std::string> split_assignment(const std::string& text, std::string_view option,
                                                     std::string_view form) {
  const size_t sign = text.rfind('=');
  if (sign == std::string::npos || sign == 0)
    throw UsageError(fmt::format("{} takes {}, not '{}'", option, form, text));
  return {text.substr(0, sign), text.substr(sign + 1)};
}

}  // namespace opgraft::cli
