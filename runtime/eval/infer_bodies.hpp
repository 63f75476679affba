#pragma once

#include <tsl/robin_map.h>

#include <functional>
#include <vector>

#include "runtime/eval/infer.hpp"
#include "runtime/eval/session.hpp"
#include "runtime/graph/order.hpp"

/// The part of inference that looks into bodies and functions. Only infer.cpp uses it.
///
/// A body is typed by a trial: its values get the types that follow from one choice of inputs, the outputs' types are
/// read off, and everything is put back. So a function's body holds nothing that is true of only one call.
namespace opgraft::rt {

/// What inference keeps between nodes.
struct TypeMemo {
  /// Output types by op, attributes and input types.
  struct Entry {
    std::vector<uint32_t> key;
    std::vector<TypeId> types;
  };

  explicit TypeMemo(Session& session);

  tsl::robin_map<uint64_t, Entry> entries;
  std::vector<uint32_t> key;
  /// The last result that could not be remembered.
  std::vector<TypeId> last;
  const InferenceHook* hook = nullptr;
  /// Of a contradiction in a body.
  bool has_warned = false;

  /// The index of the local function that each op calls.
  tsl::robin_map<OpId, size_t, IdHash> functions;
  Sorter sorter;
  int open_trials = 0;
  int open_loops = 0;
  /// How many more nodes trials may visit. Calls within calls can multiply without bound.
  size_t trial_budget = 0;

  void renew_budget(const Model& model);
  bool allows_trial() const;
};

TypeMemo& memo_of(Session& session);

/// Whether it is If, Loop, Scan, SequenceMap or a call of a local function.
bool is_typed_through_bodies(Session& session, NodeId node);
/// The types of the outputs of such a node, and none for any other. Throws `Contradiction`.
std::vector<TypeId> infer_through_bodies(Session& session, NodeId node);

/// Gives the inputs of a node's bodies the types that they have in every run.
void type_body_inputs(Session& session, NodeId node);

/// Calls `visit` for each local function's body, callers first, once its inputs have the dtypes and ranks that all
/// its calls agree on. `visit` must type the body.
void type_functions(Session& session, const std::function<void(GraphId)>& visit);

}  // namespace opgraft::rt
