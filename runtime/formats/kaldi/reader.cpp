#include <fmt/core.h>

#include "runtime/formats/kaldi.hpp"
#include "runtime/formats/kaldi/network.hpp"
#include "runtime/support/utf8.hpp"

namespace opgraft::rt {
namespace {

using kaldi::Scanner;

/// Reads up to the network's first line. Says whether a transition model came before it.
bool read_header(Scanner& scanner) {
  std::string token = scanner.word();
  const bool has_transitions = token == "<TransitionModel>";
  if (has_transitions) {
    scanner.enter("the transition model");
    scanner.skip_past("</TransitionModel>");
    token = scanner.word();
  }
  if (token != "<Nnet3>") {
    scanner.fail(fmt::format("expected <Nnet3>, found '{}'", printable(token)),
                 "of Kaldi's models, only those of nnet3 can be read");
  }
  scanner.line();
  return has_transitions;
}

/// These lines are text even in a binary file.
std::vector<kaldi::ConfigLine> read_config(Scanner& scanner) {
  scanner.enter("the list of nodes");
  std::vector<kaldi::ConfigLine> lines;
  for (std::string text = scanner.line(); !text.empty(); text = scanner.line()) {
    lines.push_back({text.substr(text.find_first_not_of(" \t")), scanner.position()});
  }
  return lines;
}

std::vector<kaldi::Component> read_components(Scanner& scanner) {
  scanner.expect("<NumComponents>");
  std::vector<kaldi::Component> components;
  for (int32_t left = scanner.integer(); left > 0; --left) components.push_back(kaldi::read_component(scanner));
  scanner.enter("the list of components");
  scanner.expect("</Nnet3>");
  return components;
}

/// What follows the network in an acoustic model. Kaldi works the contexts out anew, so only the priors are kept.
Notes read_priors(Scanner& scanner) {
  scanner.enter("the contexts and priors");
  scanner.skip_past("<Priors>");
  std::string text;
  for (const double prior : scanner.vector().reals()) {
    text += fmt::format("{}{}", text.empty() ? "" : " ", static_cast<float>(prior));
  }
  return text.empty() ? Notes{} : Notes{{"meta.priors", text}};
}

}  // namespace

std::unique_ptr<Model> read_kaldi(const std::string& path) {
  auto model = std::make_unique<Model>();
  model->path = path;
  model->files = {InputFile::open(path)};
  model->opsets = {{"", 17}, {"kaldi", 1}};
  (*model)[Model::kMain].name = "nnet3";
  Scanner scanner(model->files[0]);
  const bool has_transitions = read_header(scanner);
  const std::vector<kaldi::ConfigLine> lines = read_config(scanner);
  const std::vector<kaldi::Component> components = read_components(scanner);
  if (has_transitions) model->model_notes = model->intern(read_priors(scanner));
  kaldi::build_network(*model, lines, components, scanner);
  return model;
}

}  // namespace opgraft::rt
