#pragma once

#include <map>
#include <span>
#include <string>
#include <vector>

#include "runtime/eval/session.hpp"
#include "runtime/inspect/diagram.hpp"

namespace opgraft::inspect {

/// The most nodes in one picture.
constexpr size_t kMaxPictureNodes = 500;

/// A part of a graph to draw.
struct Excerpt {
  struct Exit {
    rt::ValueId value;
    /// The value whose name it has, or is about to take over.
    rt::ValueId known_as;
  };

  /// Each has one of the kinds of a node.
  std::vector<std::pair<rt::NodeId, Diagram::Box::Kind>> nodes;
  std::vector<Exit> exits;
  /// What to call values in place of their names.
  std::map<rt::ValueId, std::string> labels;
  bool names_nodes = false;
};

/// Whether the node gives a constant, which a picture writes in the boxes of its readers.
bool gives_constant(rt::Session& session, rt::NodeId node);

/// The nodes of its graph within `radius` arrows of `centre`, either way, in the graph's order.
std::vector<rt::NodeId> nodes_around(rt::Session& session, rt::NodeId centre, int radius);

/// These nodes with their names, and with an exit for each result that something else reads.
Excerpt excerpt_of(const rt::Model& model, std::span<const rt::NodeId> nodes, rt::NodeId focus);

Diagram diagram_of(rt::Session& session, const Excerpt& excerpt);

}  // namespace opgraft::inspect
