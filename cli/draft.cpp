#include <memory>

#include "cli/command.hpp"
#include "opgraft/inspect.hpp"

namespace opgraft::cli {

Command draft_command() {
  struct DraftArguments {
    std::string input;
    DraftOptions options;
  };
  const auto a = std::make_shared<DraftArguments>();
  return {
      "draft",
      "Print a part of a model as a rule with its test",
      "opgraft draft model.onnx --inputs conv_out --outputs act_out > my.rules",
      {{"input", "IN", "The model", &a->input, true},
       {"--inputs", "NAME,..", "The values that the part starts from (default: the model's inputs)",
        &a->options.inputs},
       {"--outputs", "NAME,..", "The values that it ends at", &a->options.outputs, true},
       {"--name", "RULE", "What to call the rule (default: fuse)", &a->options.name}},
      [a] {
        Model model = Model::load(a->input);
        print(draft(model, {split_at_commas(a->options.inputs), split_at_commas(a->options.outputs), a->options.name}));
        return kSuccess;
      }};
}

}  // namespace opgraft::cli
