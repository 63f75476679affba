#pragma once

#include <algorithm>
#include <vector>

#include "runtime/eval/interpreter.hpp"

/// What the stages of a rewrite hand to each other, and to whoever watches them.
namespace opgraft::rt {

/// A match, whole or in the making.
struct Match {
  struct Root {
    NodeId node;
    /// How many of its outputs `emit` gives.
    uint32_t outputs = 1;
  };
  struct Part {
    NodeId node;
    const lang::Pattern* pattern = nullptr;
    bool shared = false;
  };

  /// Null for a test's `expect`, and for an op that the engine respells.
  const lang::Rule* rule = nullptr;
  Frame frame;
  std::vector<Root> roots;
  /// Every node that an op pattern matched, roots included, perhaps more than once.
  std::vector<Part> parts;
  /// The model before the rule built anything.
  Model::Mark mark{};
  /// The largest relative difference that a `~` has let pass.
  double slack = 0;
};

/// One reason why one way of matching a rule failed. Making one formats nothing.
struct Miss {
  enum class Reason : uint8_t {
    Differs,      ///< `found` is not what `pattern` wants.
    Enlarges,     ///< The constant `found` has the number, but could enlarge the result by broadcasting.
    Boundary,     ///< `node` is in an enclosing graph.
    InputCount,   ///< `node` has another number of inputs.
    Unmentioned,  ///< `node` has the operand named `found`, which the pattern does not mention.
    OutputRead,   ///< `found`, an output of `node` that the rule does not name or gives nothing for, is read.
    ReadOutside,  ///< `node`, which is outside the match, reads the inner value `found`.
    NoRoot,       ///< No node could be this further root.
    GuardFalse,
    GuardUnknown,
    Refused,      ///< An action's value is unknown: see `Session::refusal`.
    TypeDiffers,  ///< `found` is a list of the old value and its replacement.
    Cycle,
    NoChange,
  };

  Reason reason = Reason::Differs;
  lang::Span span;
  const lang::Pattern* pattern = nullptr;
  NodeId node;
  Object found;
};

/// A rule's actions, built and checked but not yet applied: the old nodes and the new are both in the graph.
struct Rewrite {
  struct Replacement {
    ValueId old;
    ValueId fresh;
  };
  /// `output name = value`; no value removes the output.
  struct Output {
    std::string name;
    ValueId value;
  };

  std::vector<Replacement> replacements;
  std::vector<Output> outputs;
  std::vector<ValueId> new_inputs;
};

/// Watches rules at work: the base of `--verify`, `explain`, traces and progress.
class Observer {
 public:
  Observer() = default;
  Observer(const Observer&) = delete;
  Observer& operator=(const Observer&) = delete;
  virtual ~Observer() = default;

  /// If true, every rule is tried at every node of its root's op, and the next two hear of each try and failure.
  virtual bool wants_misses() const { return false; }
  virtual void attempting(const lang::Rule& /*rule*/, NodeId /*node*/) {}
  virtual void missed(Session& /*session*/, const Match& /*match*/, const Miss& /*miss*/) {}
  /// Return false to leave the graph as it is. What it adds to the model it must take back.
  virtual bool accepts(Session& /*session*/, const Match& /*match*/, const Rewrite& /*rewrite*/) { return true; }
  /// Called after each turn of a native pass.
  virtual void passed(const Pass& /*pass*/, size_t /*changes*/) {}
  /// Called now and then during a sweep. It may throw to stop the run.
  virtual void progress(size_t /*done*/, size_t /*total*/) {}
};

/// Several observers as one. Each hears of a rewrite only if those before it have accepted it. None hears of misses.
class Observers : public Observer {
 public:
  void add(Observer& observer) { all_.push_back(&observer); }
  Observer* unless_empty() { return all_.empty() ? nullptr : this; }

  bool accepts(Session& session, const Match& match, const Rewrite& rewrite) override {
    return std::all_of(all_.begin(), all_.end(),
                       [&](Observer* each) { return each->accepts(session, match, rewrite); });
  }
  void passed(const Pass& pass, size_t changes) override {
    for (Observer* each : all_) each->passed(pass, changes);
  }
  void progress(size_t done, size_t total) override {
    for (Observer* each : all_) each->progress(done, total);
  }

 private:
  std::vector<Observer*> all_;
};

}  // namespace opgraft::rt
