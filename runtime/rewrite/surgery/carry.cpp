#include "runtime/rewrite/surgery/carry.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>

#include "runtime/eval/infer.hpp"
#include "runtime/eval/operands.hpp"
#include "runtime/graph/type_edit.hpp"

namespace opgraft::rt {
namespace {

std::pair<const Polynomial*, int64_t> key_of(Dim dim) { return {dim.terms(), dim.constant()}; }

/// Entry `i` is the product of the sizes before axis `i`, and the last is that of all.
std::vector<Dim> running_products(DimPool& dims, const std::vector<Dim>& shape) {
  std::vector<Dim> products{1};
  for (const Dim size : shape) products.push_back(dims.multiply(products.back(), size));
  return products;
}

const Type& inferred_type(Session& session, NodeId node) {
  const Inference inferred = infer_outputs(session, node);
  return session.model.types[inferred.types.empty() ? TypePool::kUnknown : inferred.types[0]];
}

}  // namespace

SizeCarrier::SizeCarrier(Session& session, bool is_batch)
    : session_(session),
      model_(session.model),
      dims_(session.model.types.dims),
      is_batch_(is_batch),
      since_(dims_.fresh_count()) {
  for (ValueId value{0}; value.index < model_.value_count(); ++value.index) old_types_.push_back(model_[value].type);
}

const Type& SizeCarrier::old_type(ValueId value) const {
  return model_.types[!value                            ? TypePool::kUnknown
                      : value.index < old_types_.size() ? old_types_[value.index]
                                                        : model_[value].type];
}

bool SizeCarrier::has_changed(Dim old, Dim now) const { return old != now && now.youngest() <= since_; }

bool SizeCarrier::has_lost_sizes(ValueId value) const {
  const auto& old = old_type(value).shape;
  const auto& now = model_.type(value).shape;
  const auto is_kept = [&](Dim was, Dim is) { return !was.is_constant() || is.youngest() <= since_; };
  return old && (!now || !std::equal(old->begin(), old->end(), now->begin(), now->end(), is_kept));
}

bool SizeCarrier::divides(Dim part, Dim whole) const { return dims_.modulo(whole, part) == 0; }

/// The axis of a Reshape's old result that holds the whole span. A span of 1 also lies on the border between axes,
/// and then an axis of its own size is the likeliest, and after that one that is not the features at the end.
std::optional<size_t> SizeCarrier::carrying_axis(Span span, size_t axis, const Dims& result, const Dims& target) const {
  const Dims before = running_products(dims_, result);
  const Dim end = dims_.multiply(span.before, span.size);
  std::optional<size_t> best;
  const auto merit = [&](size_t i) {
    const bool is_own = result[i] == span.size;
    const bool is_free = i < target.size() && (target[i] == -1 || target[i] == 0);
    return std::tuple(is_own, is_free, is_own ? i == axis : i + 1 < result.size(), is_own ? result.size() - i : i);
  };
  for (size_t i = 0; i < result.size(); ++i) {
    if (divides(before[i], span.before) && divides(end, before[i + 1]) && (!best || merit(i) > merit(*best))) best = i;
  }
  // An axis that is split up stretches where the model says so.
  const size_t free = std::find(target.begin(), target.end(), -1) - target.begin();
  const bool stretches = free < target.size() && divides(span.before, before[free]) && divides(before[free + 1], end);
  return !best && stretches ? std::optional(free) : best;
}

/// The shape that leaves every changed axis of the node's input where it was among the elements.
std::optional<SizeCarrier::Dims> SizeCarrier::carried_shape(NodeId node, const Dims& target) {
  const Dims old = old_type(model_.input(node, 0)).shape.value_or(Dims());
  const Dims now = model_.type(model_.input(node, 0)).shape.value_or(Dims());
  const std::optional<Dims>& result = old_type(model_.output(node)).shape;
  if (!result || old.size() != now.size()) return std::nullopt;
  const Dims before = running_products(dims_, old);
  Dims wanted = *result;
  for (size_t axis = 0; axis < old.size(); ++axis) {
    if (!has_changed(old[axis], now[axis])) continue;
    const auto inner = merged_.find(key_of(now[axis]));
    const bool is_merged =
        inner != merged_.end() && divides(dims_.multiply(inner->second.before, inner->second.size), old[axis]);
    const Span span = is_merged ? Span{dims_.multiply(before[axis], inner->second.before), inner->second.size}
                                : Span{before[axis], old[axis]};
    const std::optional<size_t> carrier = carrying_axis(span, axis, *result, target);
    if (!carrier) return std::nullopt;
    const bool is_first = wanted[*carrier] == (*result)[*carrier];
    const Dim scaled = dims_.multiply(wanted[*carrier], now[axis]);
    if (!divides(old[axis], scaled)) return std::nullopt;
    wanted[*carrier] = dims_.floor_divide(scaled, old[axis]);
    const Dim offset = running_products(dims_, *result)[*carrier];
    if (is_first && (*result)[*carrier] != span.size && divides(offset, span.before)) {
      merged_[key_of(wanted[*carrier])] = {dims_.floor_divide(span.before, offset), span.size};
    }
  }
  return wanted;
}

void SizeCarrier::repair(NodeId node) {
  const ValueId data = model_.input(node, 0);
  const std::optional<Dims>& old_target = old_type(model_.input(node, 1)).elements;
  const std::optional<Dims>& target = model_.type(model_.input(node, 1)).elements;
  if (!old_target || !target || old_target->size() != target->size()) return;
  const bool is_computed = !std::equal(target->begin(), target->end(), old_target->begin());
  if (has_lost_sizes(data)) {
    if (!target->empty() && dims_.less(0, target->front()) == true && !is_computed) {
      refuse(node, "has a fixed target, and the shape of its input is no longer known");
    }
    return;
  }
  const std::optional<Dims> wanted = carried_shape(node, *target);
  if (!wanted) {
    if (!is_computed && old_type(data).shape) refuse(node, "spreads a size that changes over several axes");
    return;
  }
  const Dims result = old_type(model_.output(node)).shape.value_or(Dims());
  const auto count_changes = [&](const Dims& old, const Dims& now) {
    return std::inner_product(old.begin(), old.end(), now.begin(), 0, std::plus(), std::not_equal_to());
  };
  // A target that is computed from shapes, and follows each change, knows better.
  if (count_changes(*old_target, *target) >= count_changes(result, *wanted)) return;
  const std::optional<Dims>& found = inferred_type(session_, node).shape;
  const auto agrees = [&](Dim is, Dim should) { return is == should || is.youngest() > since_; };
  if (!found || !std::equal(found->begin(), found->end(), wanted->begin(), wanted->end(), agrees))
    write_target(node, *wanted);
}

/// A constant can say an open size by 0, which copies the input's on that axis, and once by -1.
void SizeCarrier::write_target(NodeId node, const Dims& wanted) {
  const Dims old = old_type(model_.input(node, 0)).shape.value_or(Dims());
  const Dims now = model_.type(model_.input(node, 0)).shape.value_or(Dims());
  const View view = view_as(session_, node, session_.family("Reshape"));
  const bool copies = operand_named(session_, view, "allowzero").integer() == 0 &&
                      std::count_if(wanted.begin(), wanted.end(), [](Dim size) { return !size.is_constant(); }) > 1;
  std::vector<int64_t> numbers;
  for (size_t i = 0; i < wanted.size(); ++i) {
    const bool is_copy = copies && i < now.size() && wanted[i] == (has_changed(old[i], now[i]) ? now[i] : old[i]);
    numbers.push_back(wanted[i].is_constant() ? wanted[i].constant() : is_copy ? 0 : -1);
  }
  if (std::count(numbers.begin(), numbers.end(), -1) > 1) {
    refuse(node, fmt::format("would have to give {}, which no constant target can say",
                             model_.types.text(model_.types.tensor(model_.type(model_.input(node, 0)).dtype, wanted))));
  }
  std::vector<ValueId> released{model_.input(node, 1)};
  const ValueId target = model_.add_constant(model_[node].graph, model_[released[0]].name,
                                             Tensor::from_integers(DType::I64, {std::ssize(numbers)}, numbers));
  model_[target].name_is_wish = true;
  model_.set_input(node, 1, target);
  model_.remove_unread(released);
}

void SizeCarrier::check_batch(NodeId node, const Type& result) const {
  const std::optional<Dims>& old_result = old_type(model_.output(node)).shape;
  if (!result.shape || result.elements || !old_result || old_result->empty()) return;
  const Dims& shape = *result.shape;
  const auto is_merged = [&](Dim size) { return !size.is_constant() && merged_.contains(key_of(size)); };
  if (is_batch_ && std::count_if(shape.begin(), shape.end(), is_merged) > 1)
    refuse(node, "would mix the samples of a batch");
  if (is_batch_ && shape.size() > 1 && shape[0] == 1 && is_merged(shape[1]) &&
      view_as(session_, node, session_.family("Unsqueeze")))
    refuse(node, "gives a batch of 1, whatever comes in");
  for (const ValueId input : model_.inputs(node)) {
    if (!input) continue;
    const std::optional<Dims>& old = old_type(input).shape;
    const std::optional<Dims>& now = model_.type(input).shape;
    if (!old || !now || old->size() != old_result->size() || now->size() != old->size()) continue;
    const auto may_be_it = [&](Dim size) { return size == now->front() || size.youngest() > since_; };
    if (old->front() == old_result->front() && has_changed(old->front(), now->front()) &&
        std::none_of(shape.begin(), shape.end(), may_be_it)) {
      refuse(node, fmt::format("ties the first axis to {}", old->front().text()));
    }
  }
}

/// Indices and bounds that give the old shape from an input of the new one reach only what was there before.
void SizeCarrier::check_reach(NodeId node, const Type& result) const {
  const std::optional<Dims>& old = old_type(model_.input(node, 0)).shape;
  const std::optional<Dims>& now = model_.type(model_.input(node, 0)).shape;
  if (!old || !now || old->size() != now->size() || result.elements || !result.shape) return;
  const auto is_kept = [&](Dim was, Dim is) { return !has_changed(was, is); };
  if (std::equal(old->begin(), old->end(), now->begin(), is_kept)) return;
  if (result.shape != old_type(model_.output(node)).shape) return;
  const View view = plainest_view(session_, node);
  const std::string_view op = view ? view.family().name : "";
  const bool picks_many = op.find("Gather") != std::string_view::npos && model_.input(node, 1) &&
                          model_.type(model_.input(node, 1)).shape.value_or(Dims()).size() > 1;
  const bool picks = op.find("Gather") != std::string_view::npos || op.find("Slice") != std::string_view::npos;
  if (is_batch_ ? picks : picks_many) refuse(node, "picks elements at places that were worked out for the old sizes");
}

void SizeCarrier::carry_through(NodeId node) {
  if (!model_.input(node, 0) || !model_.output(node)) return;
  if (model_.input(node, 1) && view_as(session_, node, session_.family("Reshape"))) {
    repair(node);
  } else if (view_as(session_, node, session_.family("Flatten"))) {
    carried_shape(node, {});
  } else {
    const Type& result = inferred_type(session_, node);
    check_batch(node, result);
    check_reach(node, result);
  }
}

void SizeCarrier::check(NodeId node) {
  const std::vector<ValueId> inputs = model_.inputs(node);
  const auto differs = [&](ValueId input) { return input && old_type(input).shape != model_.type(input).shape; };
  if (std::none_of(inputs.begin(), inputs.end(), differs)) return;
  if (has_type_rule(session_, node)) {
    // Inference reports the main graph's.
    if (model_[node].graph == Model::kMain || is_behind_known_condition(model_, node)) return;
    const std::string contradiction = infer_outputs(session_, node).contradiction;
    if (!contradiction.empty()) refuse(node, "cannot take its inputs: " + contradiction);
  } else if (!has_versioned_nodes(model_.op(node).domain)) {
    for (const ValueId output : model_.outputs(node)) {
      if (output) model_[output].type = opened(model_.types, model_[output].type);
    }
  }
}

void SizeCarrier::refuse(NodeId node, std::string_view reason) const {
  throw Error(model_.path, fmt::format("the sizes cannot change: {} {}", model_.describe(node), reason),
              describe_inputs(model_, node));
}

}  // namespace opgraft::rt
