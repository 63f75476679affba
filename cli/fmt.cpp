#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdio>
#include <cstring>
#include <filesystem>

#include "cli/command.hpp"
#include "cli/progress_bar.hpp"
#include "opgraft/editor.hpp"
#include "opgraft/text.hpp"

namespace opgraft::cli {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kStandardInput = "-";

struct FmtArguments {
  std::vector<std::string> paths;
  bool check = false;
};

std::string read_standard_input() {
  end_progress();
  std::string text;
  std::array<char, BUFSIZ> buffer{};
  while (const size_t count = std::fread(buffer.data(), 1, buffer.size(), stdin)) text.append(buffer.data(), count);
  if (std::ferror(stdin) != 0) throw Error("standard input", std::strerror(errno));
  return text;
}

int run(const FmtArguments& arguments) {
  std::vector<std::pair<std::string, std::string>> changes;
  std::vector<Diagnostic> mistakes;
  for (const std::string& path : files_in(arguments.paths)) {
    try {
      const std::string text = path == kStandardInput ? read_standard_input() : read_file(path);
      std::string tidy = formatted(path, text);
      if (tidy != text || (path == kStandardInput && !arguments.check)) changes.emplace_back(path, std::move(tidy));
    } catch (const Error& error) {
      mistakes.insert(mistakes.end(), error.diagnostics().begin(), error.diagnostics().end());
    }
  }
  if (!mistakes.empty()) throw Error(std::move(mistakes));
  for (const auto& [path, text] : changes) {
    if (arguments.check) {
      print(printable(path) + " is not formatted\n");
    } else if (path == kStandardInput) {
      print(text);
    } else {
      write_file(path, text);
      print("formatted " + printable(path) + "\n");
    }
  }
  return arguments.check && !changes.empty() ? kFailure : kSuccess;
}

}  // namespace

Command fmt_command() {
  const auto arguments = std::make_shared<FmtArguments>();
  return {"fmt",
          "Give rules files the one canonical layout",
          "opgraft fmt --check rules/",
          {{"paths", "PATH", "Files, folders of .rules files, or - for standard input", &arguments->paths, true},
           {"--check", "", "Change nothing, and fail if a file would change", &arguments->check}},
          [arguments] { return run(*arguments); }};
}

}  // namespace opgraft::cli
