#include <memory>

#include "cli/command.hpp"
#include "opgraft/apply.hpp"
#include "opgraft/inspect.hpp"
#include "opgraft/summary.hpp"

namespace opgraft::cli {
namespace {

struct ShowArguments {
  std::string input;
  std::string output;
  std::vector<std::string> rules;
  Neighbourhood around;
  TextOptions text;
  bool summary = false;
};

int run(const ShowArguments& arguments) {
  if (arguments.summary && !(arguments.output.empty() && arguments.around.node.empty()))
    throw UsageError("--summary is text about the whole model, so it takes neither -o nor --around");
  Model model = Model::load(arguments.input);
  if (!arguments.rules.empty() || (arguments.text.types && arguments.around.node.empty()))
    print(infer_types(model, Rules::load(arguments.rules)));
  if (arguments.summary) {
    print(summary(model));
  } else if (arguments.output.empty()) {
    print(text_around(model, arguments.around, arguments.text));
  } else {
    save_picture(model, arguments.output, arguments.around);
  }
  return kSuccess;
}

}  // namespace

Command show_command() {
  const auto a = std::make_shared<ShowArguments>();
  return {"show",
          "Print a model as text, or draw it",
          "opgraft show model.onnx --around /gate/Mul -o gate.svg",
          {{"input", "IN", "The model", &a->input, true},
           {"--summary", "", "Print only the interface, op counts, weight sizes and connection pattern", &a->summary},
           {"--types", "", "Infer and show the type of every value", &a->text.types},
           {"-r,--rules", "RULES", "A file whose `op` items give types; its rules do not run", &a->rules},
           {"--brief", "", "Leave out node names, notes and the numbers in weights", &a->text.brief},
           {"--around", "NODE", "Only the nodes near this node or value", &a->around.node},
           {"--radius", "N", "How many steps count as near (default: 3)", &a->around.radius},
           {"-o,--output", "PIC.svg", "Draw a picture in place of the text", &a->output}},
          [a] { return run(*a); }};
}

}  // namespace opgraft::cli
