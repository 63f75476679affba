#include "runtime/eval/control.hpp"

#include <algorithm>

#include "runtime/tensor/kernels/layout.hpp"

namespace opgraft::rt {
namespace {

using kernels::axis_of;
using kernels::index_into;
using kernels::Integers;
using kernels::require;

template <typename Held>
const Held* held_by(const ControlCall& call, std::string_view name) {
  const Attribute* attribute = find_attribute(call.attributes, name);
  return attribute != nullptr ? std::get_if<Held>(&attribute->data) : nullptr;
}

template <typename Held>
Held attribute(const ControlCall& call, std::string_view name, Held otherwise) {
  const Held* held = held_by<Held>(call, name);
  return held != nullptr ? *held : otherwise;
}

/// Entry `index` of a list of axes or directions, which are 0 unless given.
int64_t entry(const ControlCall& call, std::string_view name, size_t index) {
  const auto* list = held_by<Integers>(call, name);
  return list != nullptr && index < list->size() ? (*list)[index] : 0;
}

Data run(const ControlCall& call, std::string_view body, Data arguments) {
  const auto graph = attribute(call, body, GraphId{});
  require(bool{graph}, "it has no body");
  return call.run_body(graph, std::move(arguments));
}

Datum input(const ControlCall& call, size_t index) { return index < call.inputs.size() ? call.inputs[index] : Datum{}; }

int64_t number_in(const Datum& datum) {
  require(datum.tensor().count() == 1 && is_real(datum.tensor().dtype()), "an input is not one number");
  return datum.tensor().integers()[0];
}

Datum scalar(DType dtype, int64_t number) { return {Tensor::from_integers(dtype, {}, {&number, 1})}; }
Datum sequence_of(Tensors items) { return {{}, std::make_shared<const Tensors>(std::move(items))}; }

Tensor stacked(Tensors slices, int64_t axis) {
  require(!slices.empty(), "it stacks no tensors, whose shape is unknown");
  const int64_t at = index_into(std::ssize(slices[0].shape()) + 1, axis);
  for (Tensor& slice : slices) {
    Shape shape = slice.shape();
    require(at <= std::ssize(shape), "the tensors that it stacks differ");
    shape.insert(shape.begin() + at, 1);
    slice = slice.reshaped(std::move(shape));
  }
  return kernels::concat(slices, at);
}

/// One slice along an axis, without that axis.
Tensor unstacked(const Tensor& tensor, size_t axis, int64_t index) {
  Shape shape = tensor.shape();
  shape.erase(shape.begin() + static_cast<ptrdiff_t>(axis));
  return kernels::slice(tensor, axis, index, 1).reshaped(std::move(shape));
}

/// Cuts the results of one iteration down to the `carried` ones, and adds each of the rest to its history.
void record(Data& results, size_t carried, std::vector<Tensors>& histories) {
  require(results.size() >= carried, "its body has too few outputs");
  histories.resize(results.size() - carried);
  for (size_t i = 0; i < histories.size(); ++i) histories[i].push_back(results[carried + i].tensor());
  results.resize(carried);
}

Data branch(const ControlCall& call) {
  return run(call, number_in(input(call, 0)) != 0 ? "then_branch" : "else_branch", {});
}

Data loop(const ControlCall& call) {
  const int64_t trips = input(call, 0) ? number_in(input(call, 0)) : INT64_MAX;
  Data state{input(call, 1) ? input(call, 1) : scalar(DType::Bool, 1)};
  for (size_t i = 2; i < call.inputs.size(); ++i) state.push_back(call.inputs[i]);
  const size_t carried = state.size();
  std::vector<Tensors> histories;
  for (int64_t trip = 0; trip < trips && number_in(state[0]) != 0; ++trip) {
    state.insert(state.begin(), scalar(DType::I64, trip));
    state = run(call, "body", std::move(state));
    record(state, carried, histories);
  }
  state.erase(state.begin());
  for (Tensors& history : histories) state.push_back({stacked(std::move(history), 0)});
  return state;
}

Data scan(const ControlCall& call) {
  const auto scanned = attribute<int64_t>(call, "num_scan_inputs", 0);
  require(scanned > 0 && scanned <= std::ssize(call.inputs), "`num_scan_inputs` is out of range");
  Data state(call.inputs.begin(), call.inputs.end() - scanned);
  const size_t carried = state.size();
  const Tensor& first = call.inputs[carried].tensor();
  const int64_t length = first.shape()[axis_of(first, entry(call, "scan_input_axes", 0))];
  std::vector<Tensors> histories;
  for (int64_t step = 0; step < length; ++step) {
    for (size_t i = 0; carried + i < call.inputs.size(); ++i) {
      const Tensor& source = call.inputs[carried + i].tensor();
      const int64_t index = entry(call, "scan_input_directions", i) != 0 ? length - 1 - step : step;
      state.push_back({unstacked(source, axis_of(source, entry(call, "scan_input_axes", i)), index)});
    }
    state = run(call, "body", std::move(state));
    record(state, carried, histories);
  }
  for (size_t i = 0; i < histories.size(); ++i) {
    if (entry(call, "scan_output_directions", i) != 0) std::reverse(histories[i].begin(), histories[i].end());
    state.push_back({stacked(std::move(histories[i]), entry(call, "scan_output_axes", i))});
  }
  return state;
}

Data sequence_construct(const ControlCall& call) {
  Tensors items;
  for (const Datum& item : call.inputs) items.push_back(item.tensor());
  return {sequence_of(std::move(items))};
}

Data sequence_at(const ControlCall& call) {
  const Datum list = input(call, 0);
  return {{list.sequence()[index_into(std::ssize(list.sequence()), number_in(input(call, 1)))]}};
}

Data sequence_insert(const ControlCall& call) {
  Tensors items = input(call, 0).sequence();
  const int64_t size = std::ssize(items);
  const int64_t position = input(call, 2) ? number_in(input(call, 2)) : size;
  items.insert(items.begin() + (position == size ? size : index_into(size, position)), input(call, 1).tensor());
  return {sequence_of(std::move(items))};
}

Data sequence_erase(const ControlCall& call) {
  Tensors items = input(call, 0).sequence();
  items.erase(items.begin() + index_into(std::ssize(items), input(call, 1) ? number_in(input(call, 1)) : -1));
  return {sequence_of(std::move(items))};
}

Data split_to_sequence(const ControlCall& call) {
  const Tensor x = input(call, 0).tensor();
  const size_t axis = axis_of(x, attribute<int64_t>(call, "axis", 0));
  const Tensor split = (input(call, 1) ? input(call, 1) : scalar(DType::I64, 1)).tensor();
  require(is_integer(split.dtype()), "its lengths are no integers");
  Integers lengths = split.integers();
  if (split.shape().empty()) {
    const int64_t chunk = lengths[0];
    require(chunk > 0, "a length is out of range");
    lengths = kernels::count_up(x.shape()[axis] / chunk + (x.shape()[axis] % chunk != 0 ? 1 : 0));
    for (int64_t& length : lengths) length = std::min(chunk, x.shape()[axis] - length * chunk);
  }
  const bool drops_axis = !input(call, 1) && attribute<int64_t>(call, "keepdims", 1) == 0;
  Tensors items;
  int64_t first = 0;
  for (const int64_t length : lengths) {
    items.push_back(drops_axis ? unstacked(x, axis, first) : kernels::slice(x, axis, first, length));
    first += length;
  }
  return {sequence_of(std::move(items))};
}

Data concat_from_sequence(const ControlCall& call) {
  const Tensors items = input(call, 0).sequence();
  const auto axis = attribute<int64_t>(call, "axis", 0);
  require(!items.empty(), "its sequence is empty");
  if (attribute<int64_t>(call, "new_axis", 0) != 0) return {{stacked(items, axis)}};
  return {{kernels::concat(items, axis_of(items[0], axis))}};
}

Data first_input(const ControlCall& call) { return {input(call, 0)}; }

constexpr std::pair<std::string_view, ControlOp> kControlOps[] = {
    {"ConcatFromSequence", concat_from_sequence},
    {"Identity", first_input},
    {"If", branch},
    {"Loop", loop},
    {"Optional", first_input},
    {"OptionalGetElement", first_input},
    {"OptionalHasElement", [](const ControlCall& call) { return Data{scalar(DType::Bool, input(call, 0) ? 1 : 0)}; }},
    {"Scan", scan},
    {"SequenceAt", sequence_at},
    {"SequenceConstruct", sequence_construct},
    {"SequenceEmpty", sequence_construct},
    {"SequenceErase", sequence_erase},
    {"SequenceInsert", sequence_insert},
    {"SequenceLength",
     [](const ControlCall& call) { return Data{scalar(DType::I64, std::ssize(input(call, 0).sequence()))}; }},
    {"SplitToSequence", split_to_sequence},
};

}  // namespace

const Tensor& Datum::tensor() const {
  require(bool{held}, "a value that should be a tensor is not");
  return held;
}

const Tensors& Datum::sequence() const {
  require(items != nullptr, "a value that should be a sequence is not");
  return *items;
}

ControlOp find_control_op(std::string_view op) {
  for (const auto& [name, function] : kControlOps) {
    if (name == op) return function;
  }
  return nullptr;
}

}  // namespace opgraft::rt
