#include "opgraft/test.hpp"

#include <fmt/core.h>

#include <memory>

#include "cli/command.hpp"
#include "opgraft/text.hpp"

namespace opgraft::cli {
namespace {

int run(const std::vector<std::string>& files) {
  size_t passed = 0;
  size_t failed = 0;
  for (const std::string& file : files) {
    try {
      for (const TestResult& result : run_tests(file)) {
        ++(result.failures.empty() ? passed : failed);
        if (!result.not_compared.empty())
          print(fmt::format("not compared {}:{}: {}\n", file, result.line, printable(result.not_compared)));
        if (result.failures.empty()) continue;
        print(fmt::format("FAILED {}:{}: {}\n", file, result.line, printable(result.name)));
        print(result.failures);
      }
    } catch (const Error& error) {
      ++failed;
      print(error.diagnostics());
    }
  }
  print(fmt::format("{} passed, {} failed\n", passed, failed));
  return failed == 0 ? kSuccess : kFailure;
}

}  // namespace

Command test_command() {
  const auto files = std::make_shared<std::vector<std::string>>();
  return {"test",
          "Run the `test` items of rules files",
          "opgraft test my.rules std/hsigmoid",
          {{"files", "FILE", "A .rules file or std/NAME", files.get(), true}},
          [files] { return run(*files); }};
}

}  // namespace opgraft::cli
