#include "runtime/rewrite/verify/vary_operand.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "runtime/eval/call.hpp"
#include "runtime/eval/data.hpp"
#include "runtime/support/one_of.hpp"
#include "runtime/tensor/convert.hpp"

namespace opgraft::rt {
namespace {

using Kind = Object::Kind;
using lang::OperandKind;

/// The op table does not list the words that a string attribute may be. These are the ones that stand in for each
/// other.
const std::vector<std::vector<std::string_view>> kWords = {
    {"NOTSET", "SAME_UPPER", "SAME_LOWER", "VALID"},
    {"constant", "reflect", "edge"},
    {"nearest", "linear"},
    {"half_pixel", "asymmetric", "align_corners", "pytorch_half_pixel"},
    {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"},
    {"forward", "reverse"},
    {"DCR", "CRD"},
    {"LEFT", "RIGHT"},
    {"tanh", "none"},
    {"mean", "sum"},
};

Shape shape_or_guess(const Model& model, ValueId value) {
  Shape shape;
  for (const Dim dim : (value ? model.type(value).shape : std::nullopt).value_or(std::vector<Dim>()))
    shape.push_back(dim.is_constant() ? dim.constant() : 2);
  return shape;
}

Tensor noise(DType dtype, const Shape& shape, Dice& dice) {
  std::vector<double> numbers(element_count(shape).value_or(0));
  for (double& number : numbers) number = static_cast<double>(dice.between(-12, 12)) / (is_float(dtype) ? 4 : 2);
  return Tensor::from_reals(dtype, shape, numbers);
}

Object other_word(const Object& word, Dice& dice) {
  for (const std::vector<std::string_view>& group : kWords) {
    if (std::find(group.begin(), group.end(), word.text()) != group.end())
      return Object::borrowed_string(dice.one_of(group));
  }
  return word;
}

Object other_number(const Object& number, Dice& dice) {
  if (number.is(Kind::Float))
    return Object::real(dice.one_of(std::array{0.0, 1.0, -0.5, 0.25, 2.0, number.real() * 1.5}));
  const int64_t whole = std::clamp<int64_t>(number.integer(), -INT32_MAX, INT32_MAX);
  return Object::integer(dice.one_of(std::array<int64_t, 6>{whole + 1, whole + 1, whole - 1, whole + 2, 0, -1}));
}

Object other_list(const Object& list, bool is_order, Dice& dice) {
  std::vector<Object> items(list.items().begin(), list.items().end());
  if (items.empty()) return list;
  Object& item = items[dice.below(items.size())];
  if (is_order || dice.one_in(4)) {
    std::swap(item, items[dice.below(items.size())]);
  } else if (item.is_number()) {
    item = other_number(item, dice);
  }
  return Object::list(std::move(items));
}

Object other_axes(int64_t rank, size_t count, Dice& dice) {
  std::vector<Object> axes;
  axes.reserve(rank);
  for (int64_t axis = 0; axis < rank; ++axis) axes.push_back(Object::integer(dice.one_in(2) ? axis : axis - rank));
  while (axes.size() > count) axes.erase(axes.begin() + static_cast<ptrdiff_t>(dice.below(axes.size())));
  if (dice.one_in(4)) std::reverse(axes.begin(), axes.end());
  return Object::list(std::move(axes));
}

/// For an optional input that is absent. Only these have a shape that is plain from the result's.
Object added_input(Session& session, View view, std::string_view name, Dice& dice) {
  const ValueId output = session.model.output(view.node);
  const Shape shape = shape_or_guess(session.model, output);
  const DType dtype = output ? session.model.type(output).dtype : DType::Unknown;
  if (!is_real(dtype)) return Object::none();
  if (is_one_of(name, {"min", "max", "constant_value"})) return Object::tensor(noise(dtype, {}, dice));
  const bool is_bias = is_one_of(view.family().name, {"Conv", "ConvTranspose", "Gemm"}) && shape.size() > 1;
  return is_bias ? Object::tensor(noise(dtype, {shape[1]}, dice)) : Object::none();
}

Object other_operand(Session& session, View view, uint32_t index, Dice& dice) {
  const lang::Operand& operand = view.family().operands[index];
  Object now = operand_of(session, view, index);
  const bool is_written = !written_operand(session, view, index).is_none();
  if (is_written && !view.version->places[index].required && (operand.kind == OperandKind::Value || dice.one_in(4)))
    return Object::none();
  const Model& model = session.model;
  const int64_t rank = std::ssize(
      shape_or_guess(model, view.family().name == "Unsqueeze" ? model.output(view.node) : model.input(view.node, 0)));
  if (operand.kind == OperandKind::Axis && rank > 0) return Object::integer(dice.between(-rank, rank - 1));
  if (operand.kind == OperandKind::Axes)
    return other_axes(rank, now.is(Kind::List) && dice.one_in(2) ? now.items().size() : 1 + dice.below(2), dice);
  switch (now.kind()) {
    case Kind::Unbound:
    case Kind::None: return added_input(session, view, operand.name, dice);
    case Kind::String: return other_word(now, dice);
    case Kind::DType: return Object::dtype(dice.one_of(kVariedTypes));
    case Kind::List: return other_list(now, operand.name == "perm", dice);
    case Kind::Bool:
    case Kind::Int:
      return now.integer() == 0 || now.integer() == 1 ? Object::integer(1 - now.integer()) : other_number(now, dice);
    case Kind::Float: return other_number(now, dice);
    default: return now;
  }
}

/// Both convolutions have the channels of one group along their weights' second axis.
bool double_groups(Session& session, View view, OpCall& call, uint32_t group, Dice& dice) {
  const Constant weights = constant_of(session, call.operands[1]);
  const Object count = operand_of(session, view, group);
  Shape shape = weights ? weights.stored->shape() : Shape();
  if (shape.size() < 2 || shape[0] % 2 != 0 || shape[1] % 2 != 0 || !count.is_whole()) return false;
  shape[1] /= 2;
  call.operands[1] = Object::tensor(noise(weights.dtype, shape, dice));
  call.operands[group] = Object::integer(2 * count.integer());
  return true;
}

/// The operands that are graph values, with those of a variadic one in its place.
class Inputs {
 public:
  explicit Inputs(OpCall& call) : call_(call) {
    for (uint32_t i = 0; i < call.family->fixed(); ++i) {
      if (call.family->operands[i].kind != OperandKind::Value || call.operands[i].is_none()) continue;
      places_.push_back(i);
      items.push_back(call.operands[i]);
    }
    if (!call.family->variadic) return;
    const std::span<const Object> rest = call.operands[call.family->fixed()].items();
    items.insert(items.end(), rest.begin(), rest.end());
  }

  void store() const {
    for (size_t i = 0; i < places_.size(); ++i) call_.operands[places_[i]] = items[i];
    if (call_.family->variadic)
      call_.operands[call_.family->fixed()] = Object::list({items.begin() + std::ssize(places_), items.end()});
  }

  std::vector<Object> items;

 private:
  OpCall& call_;
  std::vector<uint32_t> places_;
};

/// Replaces one of the constant inputs with what `change` makes of it. False if there is none.
bool change_constant(Session& session, OpCall& call, Dice& dice, const std::function<Tensor(const Tensor&)>& change) {
  Inputs inputs(call);
  std::vector<Object*> constants;
  for (Object& item : inputs.items) {
    if (is_real(constant_of(session, item).dtype)) constants.push_back(&item);
  }
  if (constants.empty()) return false;
  Object& chosen = *dice.one_of(constants);
  chosen = Object::tensor(change(constant_of(session, chosen).tensor()));
  inputs.store();
  return true;
}

Tensor other_numbers(const Tensor& tensor, Dice& dice) {
  struct Line {
    double factor, offset;
  };
  static constexpr std::array<Line, 9> kLines{
      {{-1, 0}, {0, 0}, {0, 1}, {1, 1}, {1, -1}, {0.5, 0}, {16, 0}, {1.0005, 0}, {1, 1e-5}}};
  if (dice.one_in(4)) return noise(tensor.dtype(), tensor.shape(), dice);
  const auto [factor, offset] = dice.one_of(kLines);
  std::vector<double> numbers = tensor.reals();
  const size_t first = !numbers.empty() && dice.one_in(3) ? numbers.size() - 1 : 0;
  for (size_t i = first; i < numbers.size(); ++i) numbers[i] = factor == 0 ? offset : numbers[i] * factor + offset;
  return Tensor::from_reals(tensor.dtype(), tensor.shape(), numbers);
}

/// More axes, fewer axes, or one that runs along an axis of the result.
Tensor other_rank(const Tensor& tensor, const Shape& result, Dice& dice) {
  Shape shape = tensor.shape();
  switch (dice.below(4)) {
    case 0: shape.insert(shape.begin(), 1 + dice.below(result.size() + 1), 1); return tensor.reshaped(shape);
    case 1: shape.push_back(1); return tensor.reshaped(shape);
    case 2: std::erase(shape, 1); return tensor.reshaped(shape);
    default: break;
  }
  shape.assign(result.empty() ? 1 : 1 + dice.below(result.size()), 1);
  shape[0] = result.empty() ? 2 : result[result.size() - shape.size()];
  if (tensor.count() == 0 || dice.one_in(2)) return noise(tensor.dtype(), shape, dice);
  return Tensor::from_reals(tensor.dtype(), shape, std::vector<double>(shape[0], tensor.reals()[0]));
}

}  // namespace

std::string vary_attribute(Session& session, View view, OpCall& call, Dice& dice) {
  const lang::OpFamily& family = view.family();
  const bool is_convolution = is_one_of(family.name, {"Conv", "ConvTranspose"});
  std::vector<uint32_t> choices;
  for (uint32_t i = 0; i < family.operands.size(); ++i) {
    const lang::Place& place = view.version->places[i];
    const bool is_needed = family.operands[i].kind == OperandKind::Value && (place.required || i >= family.fixed());
    // A convolution's kernel_shape only repeats the shape of its weights.
    if (place.kind != lang::Place::Kind::Nowhere && !is_needed &&
        !(is_convolution && family.operands[i].name == "kernel_shape"))
      choices.push_back(i);
  }
  if (choices.empty()) return {};
  const uint32_t index = dice.one_of(choices);
  const std::string_view name = family.operands[index].name;
  if (is_convolution && name == "group") {
    if (!double_groups(session, view, call, index, dice)) return {};
  } else {
    call.operands[index] = other_operand(session, view, index, dice);
  }
  // ONNX forbids both at once.
  if (const auto rival = family.find(name == "pads" ? "auto_pad" : name == "auto_pad" ? "pads" : ""))
    call.operands[*rival] = Object::none();
  return fmt::format("another `{}` for {}", name, family.name);
}

std::string vary_constant(Session& session, View view, OpCall& call, Dice& dice) {
  const bool changed =
      change_constant(session, call, dice, [&](const Tensor& tensor) { return other_numbers(tensor, dice); });
  return changed ? fmt::format("another constant for {}", view.family().name) : "";
}

std::string vary_constant_rank(Session& session, View view, OpCall& call, Dice& dice) {
  const std::string_view op = view.family().name;
  if (op == "Clip" || !(view.family().has(lang::Trait::Elementwise) || is_one_of(op, {"MatMul", "Gemm", "Gather"})))
    return {};
  const Shape result = shape_or_guess(session.model, session.model.output(view.node));
  const bool changed =
      change_constant(session, call, dice, [&](const Tensor& tensor) { return other_rank(tensor, result, dice); });
  return changed ? fmt::format("a constant of another shape for {}", op) : "";
}

std::string vary_operand_order(Session& /*session*/, View view, OpCall& call, Dice& dice) {
  Inputs inputs(call);
  const size_t count = inputs.items.size();
  if (count < 2) return {};
  const size_t first = dice.below(count);
  std::swap(inputs.items[first], inputs.items[(first + 1 + dice.below(count - 1)) % count]);
  inputs.store();
  return fmt::format("the operands of {} in another order", view.family().name);
}

}  // namespace opgraft::rt
