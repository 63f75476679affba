#pragma once

#include <memory>
#include <span>
#include <string>

#include "runtime/graph/model.hpp"

/// The .graph format: a model as text in the language's own syntax, described in docs/graph-text.md.
namespace opgraft::rt {

/// Large tensors stay in the data file.
std::unique_ptr<Model> read_text(const std::string& path);
/// A text that is not read from `path`. Its data file is still looked for beside `path`.
std::unique_ptr<Model> parse_text(std::string text, const std::string& path);

/// Large tensors go to `path` + ".data".
void write_text(Model& model, const std::string& path);

struct ShowOptions {
  /// Gives each value the type that it has in the model now, in place of what its file recorded.
  bool types = false;
  /// Leaves out node names, notes and the elements of weights.
  bool brief = false;
  /// Gives the elements of large tensors too.
  bool complete = false;
};

/// The text of a .graph file, with `?` for the elements of large tensors.
std::string show_text(Model& model, ShowOptions options = {});
/// The lines of that text for these nodes, below those for the constants that they read.
std::string show_nodes(Model& model, std::span<const NodeId> nodes, ShowOptions options = {});

}  // namespace opgraft::rt
