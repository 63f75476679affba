#include <fmt/core.h>

#include "cli/command.hpp"
#include "opgraft/rules.hpp"

namespace opgraft::cli {
namespace {

int run(const std::vector<std::string>& files) {
  size_t problems = 0;
  for (const std::string& file : files) {
    const std::vector<Diagnostic> diagnostics = check_rules(file);
    problems += diagnostics.size();
    print(diagnostics);
  }
  print(fmt::format("{} file{} checked, {} problem{}\n", files.size(), files.size() == 1 ? "" : "s", problems,
                    problems == 1 ? "" : "s"));
  return problems == 0 ? kSuccess : kFailure;
}

}  // namespace

Command check_command() {
  const auto files = std::make_shared<std::vector<std::string>>();
  return {"check",
          "Find the mistakes in rules files that show without a model",
          "opgraft check my.rules",
          {{"files", "FILE", "A .rules file, a folder of them, or std/NAME", files.get(), true}},
          [files] { return run(files_in(*files)); }};
}

}  // namespace opgraft::cli
