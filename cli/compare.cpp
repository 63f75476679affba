#include "opgraft/compare.hpp"

#include "cli/command.hpp"
#include "runtime/support/number.hpp"

namespace opgraft::cli {
namespace {

struct CompareArguments {
  std::string first;
  std::string second;
  std::string inputs;
  std::string tolerance;
  int seed = 0;
  bool json = false;
};

int run(const CompareArguments& arguments) {
  const CompareOptions options{arguments.inputs, static_cast<uint64_t>(arguments.seed),
                               parse_number<double>(arguments.tolerance)};
  if (!arguments.tolerance.empty() && !(options.tolerance >= 0.0)) {
    throw UsageError("--tolerance takes a number that is not negative, not '" + arguments.tolerance + "'");
  }
  const Model first = Model::load(arguments.first);
  const Comparison comparison = compare(first, Model::load(arguments.second), options);
  print(arguments.json ? to_json(comparison) : to_text(comparison));
  return comparison.agrees() ? kSuccess : kFailure;
}

}  // namespace

Command compare_command() {
  const auto arguments = std::make_shared<CompareArguments>();
  return {"compare",
          "Run two models on the same inputs and compare their outputs",
          "opgraft compare model.onnx out.onnx --inputs sample.npz",
          {
              {"first", "A", "The model whose outputs are right", &arguments->first, true},
              {"second", "B", "The model to check", &arguments->second, true},
              {"--inputs", "FILE.npz", "Arrays named after inputs; the rest are made up", &arguments->inputs},
              {"--seed", "N", "Make up other inputs", &arguments->seed},
              {"--tolerance", "X", "Relative and absolute, for every float type", &arguments->tolerance},
              {"--json", "", "Print the comparison as JSON", &arguments->json},
          },
          [arguments] { return run(*arguments); }};
}

}  // namespace opgraft::cli
