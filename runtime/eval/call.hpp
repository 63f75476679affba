#pragma once

#include "runtime/eval/session.hpp"
#include "runtime/tensor/kernel.hpp"

namespace opgraft::rt {

/// A node with constant inputs, ready to be computed.
struct BoundKernel {
  /// Null if the op is declared but has no kernel. Only `call.outputs` is filled in then.
  Kernel kernel = nullptr;
  KernelCall call;

  Tensors run() const { return run_kernel(kernel, call); }
};

/// Finds the kernel of the node's op, or of the op that it spells, and gathers the operands and the inferred types.
/// Throws `Declined` if the op is not declared, an operand is not constant, or the inputs contradict each other.
BoundKernel bind_kernel(Session& session, NodeId node);

/// The numbers that these dims are; none if the list or one of them is not known.
std::optional<std::vector<int64_t>> constant_dims(const std::optional<std::vector<Dim>>& dims);

}  // namespace opgraft::rt
