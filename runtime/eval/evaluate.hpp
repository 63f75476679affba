#pragma once

#include <functional>
#include <memory>
#include <span>

#include "runtime/eval/call.hpp"
#include "runtime/eval/session.hpp"
#include "runtime/tensor/kernel.hpp"

namespace opgraft::rt {

/// The most times that one evaluation runs a body or a function, so that an endless Loop ends.
constexpr int64_t kMaxBodyRuns = 100'000;

/// Rewrites the compound ops in a model, such as Gelu, as simpler ones. The rewrite engine provides it.
using Lowering = std::function<void(Model&)>;

/// Stands in for `BoundKernel::run`, to watch or to disturb what kernels take and give.
using KernelRunner = std::function<Tensors(const Op&, BoundKernel&)>;

/// Runs graphs on the reference kernels, through If, Loop, Scan, functions and sequences. It only reads the models,
/// so it can be used in the middle of a rewrite, and one evaluator serves many runs, which share its inferred types.
class Evaluator {
 public:
  /// Takes the op table from the session, whose program and natives must outlive it.
  Evaluator(const Session& session, Lowering lowering);
  Evaluator(const Evaluator&) = delete;
  Evaluator& operator=(const Evaluator&) = delete;
  ~Evaluator();

  /// The tensors of the `wanted` values when `inputs`, which may be any values, hold `given`. Runs just the nodes
  /// between the two, and takes time in proportion to them. Constants and inputs' defaults need not be given, and an
  /// absent wanted value gets a false tensor. Throws `Declined`, naming the node and the reason, if there is no result.
  Tensors evaluate(const Model& model, std::span<const ValueId> wanted, std::span<const ValueId> inputs = {},
                   std::span<const Tensor> given = {}, const KernelRunner& runner = nullptr);

 private:
  class Machine;
  std::unique_ptr<Machine> machine_;
};

}  // namespace opgraft::rt
