#include "runtime/rewrite/verify/shrink.hpp"

#include <algorithm>
#include <set>

#include "runtime/eval/operands.hpp"
#include "runtime/graph/order.hpp"
#include "runtime/support/one_of.hpp"

namespace opgraft::rt {
namespace {

constexpr double kSmallEnough = 2048;
/// No stride or window is followed beyond this, so that their products cannot overflow.
constexpr int64_t kLargestWindow = int64_t{1} << 20U;
constexpr int64_t kSmallestSize = 3;

double elements_of(const Type& type, const Resizing& resized) {
  double count = 1;
  for (const Dim dim : type.shape.value_or(std::vector<Dim>())) {
    const int64_t size = dim.is_constant() ? std::max<int64_t>(dim.constant(), 1) : kSmallestSize;
    count *= static_cast<double>(resized.contains(size) ? resized.at(size) : size);
  }
  return count;
}

/// Collects the sizes that must stay. Two dims of one size are taken to be related, which errs on the safe side.
class Anchors {
 public:
  Anchors(Session& session, const Excerpt& excerpt) : session_(session), model_(session.model) {
    for (const ValueId constant : excerpt.constants) hold(constant);
    for (const ValueId input : excerpt.inputs) hold_dims(model_.type(input).elements, 0, SIZE_MAX);
    for (const NodeId node : excerpt.nodes) add(node);
    // A size that is held after a window comes from another before it.
    if (minds_sizes_) std::for_each(windows_.begin(), windows_.end(), [&](NodeId node) { hold_all(node); });
  }

  bool holds(int64_t size) const { return sizes_.contains(size); }
  /// A size must stay at least larger than any window, and keep its remainder by all their strides.
  int64_t smallest() const { return kSmallestSize + reach_; }
  int64_t period() const { return period_; }

 private:
  void hold_dims(const std::optional<std::vector<Dim>>& dims, size_t first, size_t last) {
    for (size_t axis = first; dims && axis < std::min(last, dims->size()); ++axis) {
      if ((*dims)[axis].is_constant()) sizes_.insert((*dims)[axis].constant());
    }
  }

  void hold(ValueId value, size_t first = 0, size_t last = SIZE_MAX) {
    if (value) hold_dims(model_.type(value).shape, first, last);
  }

  void hold_all(NodeId node, size_t first = 0, size_t last = SIZE_MAX) {
    for (const ValueId input : dependencies(model_, node)) hold(input, first, last);
    for (const ValueId output : model_.outputs(node)) hold(output, first, last);
  }

  /// False if the node's axes are not known.
  bool hold_axes(View view, bool with_later_axes) {
    const auto& shape = model_.type(model_.input(view.node, 0)).shape;
    const Object axes = operand_named(session_, view, view.family().find("axes") ? "axes" : "axis");
    const std::span<const Object> items = axes.is(Object::Kind::List) ? axes.items() : std::span(&axes, 1);
    if (!shape || items.empty() ||
        !std::all_of(items.begin(), items.end(), [](const Object& a) { return a.is_whole(); }))
      return false;
    for (const Object& item : items) {
      const auto axis = static_cast<size_t>(item.integer() + (item.integer() < 0 ? std::ssize(*shape) : 0));
      hold_all(view.node, axis, with_later_axes ? SIZE_MAX : axis + 1);
    }
    return true;
  }

  int64_t largest_of(View view, std::string_view name) const {
    const Object list = operand_named(session_, view, name);
    int64_t largest = 1;
    for (const Object& item : list.is(Object::Kind::List) ? list.items() : std::span(&list, 1)) {
      if (item.is_whole())
        largest = std::clamp(std::abs(std::max(item.integer(), -kLargestWindow)), largest, kLargestWindow);
    }
    return largest;
  }

  void add_window(View view) {
    windows_.push_back(view.node);
    // Groups tie the channels to the weights.
    if (view.family().name != "Pad") hold_all(view.node, 1, 2);
    for (size_t i = 1; i < model_[view.node].input_count; ++i) hold(model_.input(view.node, i));
    const int64_t reach =
        std::max(largest_of(view, "kernel_shape") * largest_of(view, "dilations"), largest_of(view, "pads"));
    reach_ = std::max(reach_, std::min(reach, kLargestWindow));
    period_ = std::min(period_ * largest_of(view, "strides"), kLargestWindow);
  }

  void add(NodeId node) {
    const View view = plainest_view(session_, node);
    const std::string_view op = view ? view.family().name : "";
    if (session_.has(node, lang::Trait::Elementwise) ||
        is_one_of(
            op, {"Transpose", "MatMul", "Gemm", "BatchNormalization", "QuantizeLinear", "DequantizeLinear", "Dropout"}))
      return;
    if (is_one_of(op, {"Conv", "ConvTranspose", "MaxPool", "AveragePool", "LpPool", "Pad"})) return add_window(view);
    minds_sizes_ = true;
    const bool is_norm = is_one_of(op, {"LayerNormalization", "RMSNormalization", "Softmax2D"});
    const bool has_axes = is_norm || op.starts_with("Reduce") ||
                          is_one_of(op, {"Softmax", "LogSoftmax", "Concat", "Split", "Slice", "ArgMax", "ArgMin"});
    if (!has_axes || !model_.input(node, 0) || !hold_axes(view, is_norm)) hold_all(node);
  }

  Session& session_;
  const Model& model_;
  std::set<int64_t> sizes_;
  std::vector<NodeId> windows_;
  int64_t reach_ = 0;
  int64_t period_ = 1;
  bool minds_sizes_ = false;
};

}  // namespace

Resizing shrunk_sizes(Session& session, const Excerpt& excerpt) {
  if (largest_value(session.model, excerpt, {}) <= kSmallEnough) return {};
  std::set<int64_t> sizes;
  for (const ValueId input : excerpt.inputs) {
    for (const Dim dim : session.model.type(input).shape.value_or(std::vector<Dim>())) {
      if (dim.is_constant()) sizes.insert(dim.constant());
    }
  }
  const Anchors anchors(session, excerpt);
  const int64_t step = anchors.period();
  Resizing resized;
  std::set<int64_t> taken;
  for (const int64_t size : sizes) {
    int64_t smaller = size <= anchors.smallest() ? size : anchors.smallest() + (size - anchors.smallest()) % step;
    while (taken.contains(smaller) || anchors.holds(smaller)) smaller += step;
    const bool shrinks = smaller < size && !anchors.holds(size);
    if (shrinks) resized.emplace(size, smaller);
    taken.insert(shrinks ? smaller : size);
  }
  return resized;
}

double largest_value(const Model& model, const Excerpt& excerpt, const Resizing& resized) {
  double input = 1;
  double saving = 1;
  for (const ValueId value : excerpt.inputs) {
    input = std::max(input, elements_of(model.type(value), resized));
    saving = std::max(saving, elements_of(model.type(value), {}) / elements_of(model.type(value), resized));
  }
  double result = 1;
  for (const NodeId node : excerpt.nodes) {
    for (const ValueId value : model.outputs(node)) {
      // A window gives sizes that are not in `resized`, but they shrink in proportion.
      if (value)
        result = std::max(
            result, std::min(elements_of(model.type(value), resized), elements_of(model.type(value), {}) / saving));
    }
  }
  return std::max(input, result);
}

}  // namespace opgraft::rt
