#pragma once

#include <map>
#include <string>
#include <unordered_map>
#include <unordered_set>

#include "runtime/rewrite/verify/equivalence.hpp"
#include "runtime/rewrite/verify/excerpt.hpp"

namespace opgraft::rt {

/// Why such a rewrite is not checked.
constexpr const char* kChangesInterface = "a rule changes the interface";

/// A replacement does not compute what the nodes that it matched do.
class Mismatch : public RuleError {
 public:
  using RuleError::RuleError;
};

/// Runs what each rewrite matched and what it emits on the same inputs, and throws `Mismatch` if they disagree.
/// One verifier serves one model.
class Verifier : public Observer {
 public:
  struct Options {
    uint64_t seed = 0;
    /// How many times over a rewrite of few elements gets every kind of input.
    size_t rounds = 4;
    /// As in `Trials`.
    bool with_empty = false;
  };
  struct Counts {
    /// Rewrites that agree, and how many of them had to be run, not being equal to an earlier one.
    size_t checked = 0;
    size_t distinct = 0;
    /// By the rule's name and the reason.
    std::map<std::pair<std::string, std::string>, size_t> unchecked;
    /// The largest of the matches'.
    double slack = 0;
    /// A rule has said that it does, or has changed the interface.
    bool changes_results = false;
  };

  Verifier(Evaluator& evaluator, Options options) : evaluator_(evaluator), options_(options) {}

  bool accepts(Session& session, const Match& match, const Rewrite& rewrite) override;
  const Counts& counts() const { return counts_; }

 private:
  Verdict verdict_on(Session& session, const Match& match, const Rewrite& rewrite);
  Verdict run(Session& session, const Excerpt& excerpt, double slack, bool is_familiar);

  Evaluator& evaluator_;
  Options options_;
  Counts counts_;
  /// By fingerprint.
  std::unordered_map<uint64_t, Verdict> verdicts_;
  /// Fingerprints, each mixed with weights that it has been run with.
  std::unordered_set<uint64_t> cases_;
};

}  // namespace opgraft::rt
