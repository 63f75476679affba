// Ways to look at a part of a model.
#pragma once

#include <string>
#include <vector>

#include "opgraft/model.hpp"

namespace opgraft {

struct Neighbourhood {
  /// The name of a node or of a value; "" for the whole of the main graph.
  std::string node;
  /// How many steps to go from it, towards inputs or outputs.
  int radius = 3;
};

/// An SVG picture with each node's op, name, constants, attributes and type.
std::string picture(Model& model, const Neighbourhood& around = {});
/// Saves that picture, whole or not at all. The path must end in `.svg`.
void save_picture(Model& model, const std::string& path, const Neighbourhood& around = {});

/// The lines of `Model::text` for those nodes and their constants.
std::string text_around(Model& model, const Neighbourhood& around, TextOptions options = {});

struct DraftOptions {
  /// Names of values, or of the nodes that give them. Without inputs, the draft goes back to the model's.
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
  std::string name = "fuse";
};

/// The text of a rules file: a rule that matches the nodes between the inputs and the outputs, and a test that passes.
std::string draft(Model& model, const DraftOptions& options);

}  // namespace opgraft
