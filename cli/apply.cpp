#include "opgraft/apply.hpp"

#include "cli/command.hpp"
#include "cli/surgery.hpp"
#include "cli/watch.hpp"
#include "runtime/support/number.hpp"

namespace opgraft::cli {
namespace {

struct ApplyArguments {
  std::string input;
  std::string output;
  std::vector<std::string> rules;
  std::vector<std::string> expect;
  SurgeryArguments surgery;
  ApplyOptions options;
  bool json = false;
  bool trace = false;
  bool dry_run = false;
};

std::pair<std::string, size_t> parse_expectation(const std::string& text) {
  const auto [rule, digits] = split_assignment(text, "--expect", "RULE=N");
  const auto count = parse_number<size_t>(digits);
  if (!count) throw UsageError("--expect takes RULE=N, where N is a count, not '" + text + "'");
  return {rule, *count};
}

int run(ApplyArguments& arguments) {
  if (arguments.output.empty() && !arguments.dry_run)
    throw UsageError("", "apply needs an output", "give `-o OUT`, or `--dry-run`");
  parse_surgery(arguments.surgery, arguments.options);
  for (const std::string& each : arguments.expect) arguments.options.expect.insert(parse_expectation(each));
  if (arguments.trace) print_trace(arguments.options, arguments.json ? stderr : stdout);
  drive_progress_bar(arguments.options);
  const Report report =
      apply(arguments.input, arguments.dry_run ? "" : arguments.output, arguments.rules, arguments.options);
  print(report.warnings);
  print(arguments.json ? to_json(report) : to_text(report));
  return kSuccess;
}

}  // namespace

Command apply_command() {
  const auto a = std::make_shared<ApplyArguments>();
  return {
      "apply",
      "Rewrite a model",
      "opgraft apply model.onnx -r std/hsigmoid -r my.rules -o out.onnx",
      {
          {"input", "IN", "The model; the format follows the ending", &a->input, true},
          {"-o,--output", "OUT", "Where to save it, which may be IN", &a->output},
          {"-r,--rules", "RULES", "A .rules file or std/NAME; several run in order (default: std/optimize)", &a->rules},
          {"--opset", "N", "First move the model up or down to this ONNX opset", &a->options.opset},
          {"--skip", "RULE", "Leave this rule or pass out", &a->options.skip},
          {"--keep", "OP|NODE", "Let no rule match this op or node; * is any text", &a->options.keep},
          {"--shape", "X=1,3,H,W", "Give an input this shape", &a->surgery.shapes},
          {"--dim", "DIM=SIZE", "Fix a dim (batch=1), or leave it open (batch=N, x:0=N)", &a->surgery.dims},
          {"--inputs", "A,B", "Cut the model so that these values are its inputs", &a->options.inputs},
          {"--outputs", "C,D", "Make these values the outputs", &a->options.outputs},
          {"--set", "X=VALUE", "Make an input a constant", &a->surgery.set},
          {"--rename", "OLD=NEW", "Rename a value", &a->surgery.rename},
          {"--expect", "RULE=N", "Fail unless the rule fires exactly N times", &a->expect},
          {"--verify", "", "Run each match and its replacement, and fail if they disagree", &a->options.verify},
          {"--dry-run", "", "Report, and write nothing", &a->dry_run},
          {"--trace", "", "List every rewrite, in order", &a->trace},
          {"--report", "PAGE.html", "Save a page with op counts, and a picture for each rule that fired",
           &a->options.page},
          {"--json", "", "Print the report as JSON", &a->json},
      },
      [a] { return run(*a); }};
}

}  // namespace opgraft::cli
