#pragma once

#include <map>
#include <optional>
#include <tuple>

#include "runtime/rewrite/describe_miss.hpp"

namespace opgraft::rt {

/// Keeps, for each rule and node, how the latest try ended: a match, or the miss that got furthest.
class MissLog : public Observer {
 public:
  /// How far a try got: the ops matched, the names bound, the stage, and the place in the rule.
  using Progress = std::tuple<size_t, size_t, int, uint32_t>;

  struct Entry {
    bool matched = false;
    Progress progress;
    Miss::Reason reason = Miss::Reason::Differs;
    MissReport report;
    /// Of the root, which a match may have removed.
    std::string node;

    /// Only the root's op is right: an operand of the root is of another sort altogether.
    bool is_distant = false;
  };
  using Entries = std::map<std::pair<const lang::RuleItem*, NodeId>, Entry>;

  /// Logs only the rules that `is_wanted`, and if there is a `focus` only tries that involve that node.
  /// If `is_dry`, no match is applied.
  MissLog(std::function<bool(const lang::Rule&)> is_wanted, NodeId focus, bool is_dry)
      : is_wanted_(std::move(is_wanted)), focus_(focus), is_dry_(is_dry) {}

  const Entries& entries() const { return entries_; }

  bool wants_misses() const override { return true; }
  void attempting(const lang::Rule& rule, NodeId node) override;
  void missed(Session& session, const Match& match, const Miss& miss) override;
  bool accepts(Session& session, const Match& match, const Rewrite& rewrite) override;

 private:
  bool is_in_focus(const Match& match, NodeId other) const;

  std::function<bool(const lang::Rule&)> is_wanted_;
  NodeId focus_;
  bool is_dry_;
  Entries entries_;
  /// The try under way, if it is wanted.
  std::optional<Entries::key_type> current_;
};

}  // namespace opgraft::rt
