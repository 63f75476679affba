#include "runtime/eval/fold.hpp"

#include <algorithm>

#include "runtime/eval/call.hpp"
#include "runtime/eval/data.hpp"
#include "runtime/eval/infer.hpp"
#include "runtime/eval/operands.hpp"
#include "runtime/eval/recorded.hpp"

namespace opgraft::rt {
namespace {

using lang::Trait;

/// What an op that a rule computes costs, by the size of its inputs.
constexpr double kElementsForStep = 256;

/// The constant that a type spells out, or a false tensor.
Tensor known_from(const Type& type) {
  const std::optional<std::vector<int64_t>> elements = constant_dims(type.elements);
  const std::optional<Shape> shape = elements ? constant_dims(type.shape) : std::nullopt;
  return elements && shape ? Tensor::from_integers(type.dtype, *shape, *elements) : Tensor();
}

/// Sizes are doubles, which cannot overflow. A string counts as a few bytes.
double bytes_for(DType dtype, double count) { return count * (dtype == DType::String ? 8 : info(dtype).bits / 8.0); }

double count_of(const Shape& shape) {
  const std::optional<int64_t> count = element_count(shape);
  return count ? static_cast<double>(*count) : 0x1p64;
}

/// A shape that depends on the data counts for nothing here: no such result is far larger than the inputs.
double bytes_of(const std::vector<KernelCall::Output>& outputs) {
  double total = 0;
  for (const auto& [dtype, shape] : outputs) total += shape ? bytes_for(dtype, count_of(*shape)) : 0;
  return total;
}

double bytes_of(const Tensors& tensors) {
  double total = 0;
  for (const Tensor& tensor : tensors) total += tensor ? bytes_for(tensor.dtype(), count_of(tensor.shape())) : 0;
  return total;
}

class Folder {
 public:
  Folder(Session& session, const Lowering& lowering) : session_(session), model_(session.model), lowering_(lowering) {}

  size_t run() {
    for (const NodeId node : start_inference(session_)) {
      if (!model_[node].alive) continue;
      infer(session_, node);
      if (is_foldable(node) && !fold_from_types(node) && has_constant_inputs(node)) fold_from_inputs(node);
    }
    return folded_;
  }

 private:
  bool is_foldable(NodeId node) {
    const ValueId first = model_.output(node);
    return !(first && model_[first].stored) && !model_[node].has_bodies && !session_.has(node, Trait::Random) &&
           !session_.has(node, Trait::Stateful) && !session_.has(node, Trait::Keep) &&
           !session_.has(node, Trait::Delay);
  }

  bool has_constant_inputs(NodeId node) const {
    for (size_t i = 0; i < model_[node].input_count; ++i) {
      const ValueId input = model_.input(node, i);
      if (input && model_.constant(input) == nullptr) return false;
    }
    return model_[node].input_count > 0;
  }

  bool fold_from_types(NodeId node) {
    Tensors results;
    for (const ValueId output : model_.outputs(node)) {
      if (output && !model_.type(output).elements) return false;
      results.push_back(output ? known_from(model_.type(output)) : Tensor());
    }
    return !results.empty() && replace(node, results);
  }

  void fold_from_inputs(NodeId node) {
    if (session_.info(node).version == nullptr || undoes_compression(node)) return;
    try {
      session_.reset_steps();
      const BoundKernel bound = bind_kernel(session_, node);
      if (!fits(node, bytes_of(bound.call.outputs))) return;
      const Tensors results = bound.kernel != nullptr ? bound.run() : evaluated(node);
      if (fits(node, bytes_of(results))) replace(node, results);
    } catch (const Declined&) {
      return;
    }
  }

  Tensors evaluated(NodeId node) {
    if (!evaluator_) evaluator_.emplace(session_, lowering_);
    return evaluator_->evaluate(model_, model_.outputs(node));
  }

  bool undoes_compression(NodeId node) {
    if (!view_as(session_, node, session_.cast_family()) || !model_.input(node, 0) || !model_.output(node))
      return false;
    const Tensor& weights = *model_.constant(model_.input(node, 0));
    const DType to = model_.type(model_.output(node)).dtype;
    // OpenVINO has kernels for compressed weights of any size.
    const int64_t most = is_layer(model_, node) ? kMaxTypeElements : kMaxWidenedElements;
    return weights.count() > most && weights.dtype() != DType::Bool && is_float(to) &&
           info(to).bits > info(weights.dtype()).bits;
  }

  /// An input pays for the results with an equal share for each of its readers, so slices of a weight fold, and a
  /// second copy of a weight that stays does not.
  bool fits(NodeId node, double bytes) const {
    // A share is left out once it is this small, so that the readers of a popular constant are not counted each time.
    constexpr size_t kMostReaders = 1024;
    double budget = kMaxFoldGrowth;
    for (size_t i = 0; i < model_[node].input_count && budget < bytes; ++i) {
      const ValueId input = model_.input(node, i);
      if (!input) continue;
      size_t readers = model_[input].pinned ? 1 : 0;
      for (UseId use = model_[input].first_use; use && readers < kMostReaders; use = model_[use].next) ++readers;
      if (readers < kMostReaders) budget += bytes_of({*model_.constant(input)}) / static_cast<double>(readers);
    }
    return bytes <= budget;
  }

  /// Makes constants of all the outputs, if each has a result. They keep their names and readers.
  bool replace(NodeId node, const Tensors& results) {
    std::vector<ValueId> outputs(model_.outputs(node).begin(), model_.outputs(node).end());
    for (size_t i = 0; i < outputs.size(); ++i) {
      if (outputs[i] && !results[i]) return false;
    }
    for (size_t i = 0; i < outputs.size(); ++i) {
      if (!outputs[i]) continue;
      const ValueId constant = model_.add_constant(model_[node].graph, {}, results[i].kept());
      model_[outputs[i]].type = model_[constant].type;
      model_.redefine(outputs[i], constant);
      touch_readers(model_, outputs[i]);
      ++folded_;
    }
    std::erase(outputs, ValueId{});
    model_.remove_node(node, outputs);
    model_.remove_unread(outputs);
    return true;
  }

  Session& session_;
  Model& model_;
  const Lowering& lowering_;
  std::optional<Evaluator> evaluator_;
  size_t folded_ = 0;
};

}  // namespace

std::optional<std::vector<Tensor>> compute(Session& session, NodeId node) {
  try {
    const BoundKernel bound = bind_kernel(session, node);
    if (bound.kernel == nullptr || bound.call.outputs.empty()) return std::nullopt;
    // A rule may well widen weights on the way, so its inputs count as if they had the result's type.
    double inputs = 0;
    for (const Tensor& input : bound.call.inputs) inputs += input ? count_of(input.shape()) : 0;
    if (bytes_of(bound.call.outputs) > bytes_for(bound.call.dtype(), inputs) + kMaxFoldGrowth) return std::nullopt;
    session.spend(static_cast<size_t>(std::min(inputs / kElementsForStep, 1.0 * kMaxSteps)));
    Tensors results = bound.run();
    for (Tensor& result : results) result = result.kept();
    return results;
  } catch (const Declined&) {
    return std::nullopt;
  }
}

size_t fold_constants(Session& session, const Lowering& lowering) { return Folder(session, lowering).run(); }

}  // namespace opgraft::rt
