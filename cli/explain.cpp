#include "opgraft/explain.hpp"

#include <cstdio>

#include "cli/command.hpp"

namespace opgraft::cli {
namespace {

struct ExplainArguments {
  std::string input;
  std::vector<std::string> rules;
  ExplainOptions options;
  bool json = false;
};

int run(const ExplainArguments& arguments) {
  const Rules rules = Rules::load(arguments.rules);
  Model model = Model::load(arguments.input);
  const std::vector<Explanation> explanations = explain(model, rules, arguments.options);
  print(arguments.json ? to_json(explanations) : to_text(explanations, has_colour(stdout)));
  return kSuccess;
}

}  // namespace

Command explain_command() {
  const auto a = std::make_shared<ExplainArguments>();
  return {"explain",
          "Tell where each rule matches, and why it does not elsewhere",
          "opgraft explain model.onnx -r my.rules --rule swish --at /act/Mul",
          {
              {"input", "IN", "The model", &a->input, true},
              {"-r,--rules", "RULES", "A .rules file or std/NAME; several run in order", &a->rules, true},
              {"--rule", "NAME", "Only this rule", &a->options.rule},
              {"--at", "NODE", "Only around this node, named by itself or by its result", &a->options.at},
              {"--json", "", "Print every match and miss as JSON", &a->json},
          },
          [a] { return run(*a); }};
}

}  // namespace opgraft::cli
