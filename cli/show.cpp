#include "cli/command.hpp"
#include "opgraft/model.hpp"

namespace opgraft::cli {

Command show_command() {
  struct Arguments {
    std::string input;
    TextOptions text;
  };
  const auto arguments = std::make_shared<Arguments>();
  return {"show",
          "Print a model as text",
          "opgraft show model.onnx --types",
          {{"input", "IN", "The model", &arguments->input, true},
           {"--types", "", "Infer and show the type of every value", &arguments->text.types},
           {"--brief", "", "Leave out node names and notes", &arguments->text.brief}},
          [arguments] {
            print(Model::load(arguments->input).text(arguments->text));
            return kSuccess;
          }};
}

}  // namespace opgraft::cli
