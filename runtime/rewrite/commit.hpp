#pragma once

#include <string_view>
#include <unordered_map>
#include <vector>

#include "runtime/rewrite/match.hpp"

namespace opgraft::rt {

/// False if the rewrite would leave the graph as it is, as does removing an Identity that keeps an output's name.
bool changes_anything(Session& session, const Match& match, const Rewrite& rewrite);

/// Applies rewrites to one model.
class Committer {
 public:
  explicit Committer(Session& session) : session_(session), model_(session.model) {}

  /// Redirects the old values' readers, hands on names and notes, changes the interface, and removes the nodes, old
  /// or new, that nothing needs any more. Afterwards each replacement's `fresh` is the value that the readers read.
  void commit(const Match& match, Rewrite& rewrite);

 private:
  void change_interface(const Match& match, const Rewrite& rewrite);
  void set_output(const Match& match, const Rewrite& rewrite, const Rewrite::Output& output);
  void claim_name(ValueId value, std::string_view name);
  ValueId add_identity(ValueId source, GraphId graph, NodeId before);
  ValueId replace(const Match& match, ValueId old, ValueId fresh);
  void hand_on_name(NodeId root, NodeId heir);
  void finish_new_nodes(const Match& match, const Node& root, const Value& first);

  Session& session_;
  Model& model_;
  std::vector<ValueId> released_;
  /// The main graph's values by name; built when a rule first changes the interface.
  std::unordered_map<std::string_view, ValueId> names_;
};

}  // namespace opgraft::rt
