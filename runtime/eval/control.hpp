#pragma once

#include <functional>
#include <memory>

#include "runtime/graph/attribute.hpp"
#include "runtime/tensor/kernel.hpp"

/// The evaluator's ops that are not kernels: those with bodies, and those on sequences and optionals.
namespace opgraft::rt {

/// What a value holds while a graph runs: a tensor, a sequence, or neither for an absent input or an empty optional.
struct Datum {
  Tensor held;
  std::shared_ptr<const Tensors> items;

  explicit operator bool() const { return held || items; }
  /// These throw `Declined` for the other kinds.
  const Tensor& tensor() const;
  const Tensors& sequence() const;
};

using Data = std::vector<Datum>;

struct ControlCall {
  const Attributes& attributes;
  Data inputs;
  std::function<Data(GraphId body, Data arguments)> run_body;
};

using ControlOp = Data (*)(const ControlCall&);

/// By the op's name in the op table; null if there is none. The op throws `Declined` when it has no result.
ControlOp find_control_op(std::string_view op);

}  // namespace opgraft::rt
