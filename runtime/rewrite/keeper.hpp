#pragma once

#include <string>
#include <vector>

#include "runtime/rewrite/match.hpp"

namespace opgraft::rt {

/// Turns down every rewrite whose match holds a node that the user has named: by its op or one that it spells, by its
/// own name or by that of an output. In a name `*` stands for any text.
class Keeper : public Observer {
 public:
  /// Throws `Error` for a name that is no op, and fits no node.
  Keeper(Session& session, std::vector<std::string> names);

  bool accepts(Session& session, const Match& match, const Rewrite& rewrite) override;

 private:
  std::vector<std::string> names_;
};

}  // namespace opgraft::rt
