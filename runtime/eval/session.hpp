#pragma once

#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "lang/program.hpp"
#include "opgraft/interrupt.hpp"
#include "runtime/eval/object.hpp"
#include "runtime/graph/model.hpp"

namespace opgraft::rt {

class Session;
struct TypeMemo;

/// The most work, in expressions evaluated and items handled, for one rule at one node.
constexpr size_t kMaxSteps = 50'000'000;
/// A new node takes memory, so it counts for more.
constexpr size_t kStepsForNode = 20;

/// A function that rules can call.
struct Builtin {
  using Arguments = std::span<const Object>;

  lang::NativeSignature signature;
  /// Throws `Fault` for arguments that make no sense.
  std::function<Object(Session&, Arguments)> call;
  /// If false, a call with an unknown argument gives unknown without running it.
  bool sees_unknown = false;
};

/// A step of a pipeline that is not a pattern. It returns how many changes it made.
struct Pass {
  std::string name;
  std::string doc;
  std::function<size_t(Session&)> run;
};

/// What a program's calls and steps refer to by index.
struct Natives {
  std::vector<Builtin> functions;
  std::vector<Pass> passes;
};

/// In such a domain's format each node names the opset that its op comes from, and has all its attributes and types.
inline bool has_versioned_nodes(std::string_view domain) { return domain == "ov"; }

/// What the op table says of one of a model's ops.
struct OpInfo {
  /// Null if the op is not declared for the model's opset.
  const lang::OpVersion* version = nullptr;
  const lang::OpFamily* family = nullptr;
  std::vector<const lang::Alias*> aliases;
  /// With those of the ops that it spells.
  uint8_t traits = 0;
  bool resolved = false;
};

/// Where the ops that expressions call are put.
struct Site {
  GraphId graph;
  NodeId before;
  /// In a rule, an op on constants is computed. In a `graph` it is a node like any other.
  bool computes = false;
  /// What `input(..)` made, which joins the interface only when the rule applies.
  std::vector<ValueId>* new_inputs = nullptr;
  /// What has a lower id was there before the rule, which must not change it.
  uint32_t first_new_node = 0;
  uint32_t first_new_value = 0;
};

/// Why an op could not be built. Its call gives unknown, which drops the match.
struct Refusal {
  enum class Reason : uint8_t {
    None,
    NotInOpset,
    OperandMissing,
    OperandNotInOpset,
    NotKnown,
    WrongType,
    DoesNotFit,
    Contradiction
  };

  Reason reason = Reason::None;
  lang::Span span;
  const lang::OpFamily* family = nullptr;
  uint32_t operand = 0;
  DType dtype = DType::Unknown;
  /// For a contradiction.
  std::string detail;
};

/// One program at work on one model, from one thread.
class Session {
 public:
  Session(const lang::Program& program, const Natives& natives, Model& model);
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;
  ~Session();

  const lang::Program& program;
  const Natives& natives;
  Model& model;
  std::vector<Diagnostic> warnings;

  /// Null where ops cannot be called: in type rules and defaults.
  Site* site = nullptr;
  Refusal refusal;
  /// The node whose type rule or default is being evaluated.
  NodeId subject;
  /// Set on reading elements that the value's type does not carry, since a result that did cannot be memoised.
  bool read_elements = false;
  std::shared_ptr<TypeMemo> type_memo;
  /// During the first inference of the whole model, an untyped node's outputs have the types that the file records.
  bool types_are_records = false;
  bool has_inferred = false;
  /// The graphs' records by value, once `keep_recorded_types` has needed them.
  Table<ValueId, TypeId> recorded_types;
  /// By value, as of the last `estimate_ranges`: whether all that its node reads and gives is expected to fit f16.
  std::vector<bool> fits_half;
  /// What `shape` gave for each type, since guards ask for the same few all the time.
  Table<TypeId, Object> shapes;
  int depth = 0;

  /// Invalidated when a new op is interned.
  const OpInfo& info(OpId op) { return op.index < infos_.size() && infos_[op].resolved ? infos_[op] : resolve(op); }
  const OpInfo& info(NodeId node) { return info(model[node].op); }
  /// Whether the node's op, or the one that it spells, has the trait.
  bool has(NodeId node, lang::Trait trait) { return ((info(node).traits >> static_cast<unsigned>(trait)) & 1U) != 0; }
  /// The family of a standard op that the engine itself needs.
  const lang::OpFamily& family(std::string_view name) const { return *program.ops.find(name); }
  const lang::OpFamily& cast_family() const { return *cast_; }
  /// The opset of a domain: the model's import, or else a function's, or 0.
  int opset(std::string_view domain) const;
  /// To be called after changing the model's imports.
  void forget_ops();

  /// Every node, producers first, and a body's before its owner. Cycles are legal through `delay` ops.
  std::vector<NodeId> sorted_nodes();

  void spend(size_t steps) {
    steps_ += steps;
    if (steps_ > last_step_) run_out_of_steps();
  }
  /// Starts the next piece of work, such as one rule at one node, unless it is part of a rule's. The run may be
  /// interrupted here.
  void reset_steps() {
    if (depth == 0 || site == nullptr || !site->computes) last_step_ = steps_ + kMaxSteps;
    // Reading the clock takes longer than most pieces do.
    constexpr size_t kStepsForPiece = 64;
    constexpr size_t kStepsBetweenPolls = 2048;
    const size_t effort = steps_ + kStepsForPiece * ++pieces_;
    if (effort - polled_at_ < kStepsBetweenPolls) return;
    polled_at_ = effort;
    Interruptible::poll();
  }
  /// Since the session began.
  size_t steps() const { return steps_; }

 private:
  const OpInfo& resolve(OpId op);
  [[noreturn]] void run_out_of_steps();

  Table<OpId, OpInfo> infos_;
  const lang::OpFamily* cast_;
  size_t steps_ = 0;
  size_t last_step_ = kMaxSteps;
  size_t pieces_ = 0;
  size_t polled_at_ = 0;
};

/// Sets a variable until the end of the scope.
template <typename T>
class Override {
 public:
  Override(T& variable, std::type_identity_t<T> value)
      : variable_(variable), saved_(std::exchange(variable, std::move(value))) {}
  Override(const Override&) = delete;
  Override& operator=(const Override&) = delete;
  ~Override() { variable_ = std::move(saved_); }

 private:
  T& variable_;
  T saved_;
};

}  // namespace opgraft::rt
