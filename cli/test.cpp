#include "opgraft/test.hpp"

#include <fmt/core.h>

#include <memory>

#include "cli/command.hpp"
#include "opgraft/model.hpp"
#include "opgraft/text.hpp"

namespace opgraft::cli {
namespace {

struct TestArguments {
  std::vector<std::string> files;
  bool mutate = false;
  int mutants = 300;
  int seed = 0;
};

void report(const std::string& file, const TestResult& result) {
  if (!result.not_compared.empty())
    print(fmt::format("not compared {}:{}: {}\n", file, result.line, printable(result.not_compared)));
  if (result.failures.empty()) return;
  print(fmt::format("FAILED {}:{}: {}\n", file, result.line, printable(result.name)));
  print(result.failures);
  if (!result.counterexample.empty()) print("\n" + result.counterexample + "\n");
}

int run(const TestArguments& arguments) {
  if (arguments.mutants < 1) throw UsageError("--mutants takes a count of at least 1");
  const TestOptions options{static_cast<uint64_t>(arguments.seed),
                            arguments.mutate ? static_cast<size_t>(arguments.mutants) : 0};
  size_t passed = 0;
  size_t failed = 0;
  size_t mutants = 0;
  for (const std::string& file : files_in(arguments.files)) {
    try {
      for (const TestResult& result : run_tests(file, options)) {
        ++(result.failures.empty() ? passed : failed);
        mutants += result.mutants;
        report(file, result);
      }
    } catch (const Error& error) {
      ++failed;
      print(error.diagnostics());
    }
  }
  if (arguments.mutate) print(fmt::format("checked the rewrites of {} variations\n", mutants));
  print(fmt::format("{} passed, {} failed\n", passed, failed));
  return failed == 0 ? kSuccess : kFailure;
}

}  // namespace

Command test_command() {
  const auto arguments = std::make_shared<TestArguments>();
  return {"test",
          "Run the `test` items of rules files",
          "opgraft test my.rules std/hsigmoid --mutate",
          {{"files", "FILE", "A .rules file, a folder of them, or std/NAME", &arguments->files, true},
           {"--mutate", "", "Vary each test's graph, and print one on which a rule is wrong", &arguments->mutate},
           {"--mutants", "N", "How many variations --mutate tries for each test (default: 300)", &arguments->mutants},
           {"--seed", "N", "Make up other inputs and variations", &arguments->seed}},
          [arguments] { return run(*arguments); }};
}

}  // namespace opgraft::cli
