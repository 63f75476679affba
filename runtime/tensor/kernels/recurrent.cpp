// RNN, GRU and LSTM.

#include <algorithm>
#include <cmath>

#include "runtime/tensor/kernels/formula.hpp"
#include "runtime/tensor/kernels/layout.hpp"
#include "runtime/tensor/kernels/linear.hpp"

namespace opgraft::rt::kernels {
namespace {

enum Input : uint8_t { kX, kWeights, kRecurrence, kBias, kLengths, kInitialHidden, kInitialCell, kPeepholes };

/// One direction of a layer, with the state of one sequence. The matrices are transposed: a row for each input.
struct Cell {
  int64_t size;
  Reals recurrence, recurrence_bias, peepholes;
  std::vector<Activation> activations;
  double clip;
  bool linear_before_reset, input_forget;
  Reals hidden, memory;

  double activate(size_t which, double x) const { return activations[which](std::clamp(x, -clip, clip), 0, 0); }

  /// What a hidden state gives to every gate.
  Reals feedback(const Reals& state) const {
    Reals gates = recurrence_bias;
    add_product(state.data(), recurrence.data(), gates.data(), 1, size, std::ssize(gates));
    return gates;
  }
};

struct Kind {
  int64_t gates;
  std::span<const std::string_view> activations;
  /// `input` is what the step's input gives to every gate.
  void (*step)(Cell& cell, const double* input);
};

void rnn_step(Cell& cell, const double* input) {
  const Reals back = cell.feedback(cell.hidden);
  for (int64_t i = 0; i < cell.size; ++i) cell.hidden[i] = cell.activate(0, input[i] + back[i]);
}

void gru_step(Cell& cell, const double* input) {
  const int64_t size = cell.size;
  const Reals back = cell.feedback(cell.hidden);
  Reals reset(size);
  for (int64_t i = 0; i < size; ++i) {
    const double gate = cell.activate(0, input[size + i] + back[size + i]);
    reset[i] = gate * (cell.linear_before_reset ? back[2 * size + i] : cell.hidden[i]);
  }
  if (!cell.linear_before_reset) std::copy_n(cell.feedback(reset).begin() + 2 * size, size, reset.begin());
  for (int64_t i = 0; i < size; ++i) {
    const double keep = cell.activate(0, input[i] + back[i]);
    cell.hidden[i] = (1 - keep) * cell.activate(1, input[2 * size + i] + reset[i]) + keep * cell.hidden[i];
  }
}

void lstm_step(Cell& cell, const double* input) {
  const int64_t size = cell.size;
  const Reals back = cell.feedback(cell.hidden);
  for (int64_t i = 0; i < size; ++i) {
    const auto gate = [&](int64_t which) {
      const int64_t at = which * size + i;
      return cell.activate(0, input[at] + back[at] + cell.peepholes[at] * cell.memory[i]);
    };
    const double admit = gate(0);
    const double keep = cell.input_forget ? 1 - admit : gate(2);
    cell.memory[i] = keep * cell.memory[i] + admit * cell.activate(1, input[3 * size + i] + back[3 * size + i]);
    cell.hidden[i] = gate(1) * cell.activations[2](cell.memory[i], 0, 0);
  }
}

constexpr std::string_view kDefaults[] = {"Sigmoid", "Tanh", "Tanh"};
constexpr Kind kRnn{1, std::span(kDefaults).last(1), rnn_step};
constexpr Kind kGru{3, std::span(kDefaults).first(2), gru_step};
constexpr Kind kLstm{4, kDefaults, lstm_step};

std::vector<Activation> activations_of(const Call& call, const Kind& kind, int64_t direction) {
  const std::vector<std::string> named = call.texts("activations");
  std::vector<Activation> activations;
  for (std::string_view name : kind.activations) {
    const size_t at = direction * kind.activations.size() + activations.size();
    if (at < named.size()) name = named[at];
    require(name == "Sigmoid" || name == "Tanh" || name == "Relu" || name == "Softsign" || name == "Softplus",
            "one of its activations takes parameters");
    activations.push_back(find_activation(name));
  }
  return activations;
}

/// The sizes of a layer, and its inputs checked against them and put in the order that `layout = 0` has.
struct Layer {
  Layer(const Call& op, const Kind& kind) : call(op), batch_first(call.flag("layout")) {
    const Shape& x = call.input(kX).shape();
    const Shape& recurrence = call.input(kRecurrence).shape();
    require(x.size() == 3 && recurrence.size() == 3, "an input has the wrong rank");
    steps = x[batch_first ? 1 : 0];
    batch = x[batch_first ? 0 : 1];
    features = x[2];
    directions = recurrence[0];
    size = recurrence[2];
    for (const Input input : {kWeights, kBias, kPeepholes}) {
      const bool has_each =
          !call.has(input) || (!call.input(input).shape().empty() && call.input(input).shape()[0] == directions);
      require(has_each, "its inputs differ in their number of directions");
    }
    width = affordable_count(Shape{kind.gates, size});
    const auto fits = [&](Input input, const Shape& shape) {
      return !call.has(input) || call.input(input).shape() == shape;
    };
    const Shape state = batch_first ? Shape{batch, directions, size} : Shape{directions, batch, size};
    require(fits(kBias, {directions, 2 * width}) && fits(kInitialHidden, state) && fits(kInitialCell, state),
            "the shapes of its inputs do not agree");
    require_affordable(static_cast<double>(affordable_count(Shape{steps, batch, width})) * static_cast<double>(size));
  }

  Tensor swapped(const Tensor& tensor) const { return batch_first ? transpose(tensor, {1, 0, 2}) : tensor; }

  /// One direction's part of an input, or zeros if it is absent.
  Tensor part(Input input, int64_t direction, const Shape& shape) const {
    if (!call.has(input)) return expand(zero(DType::F64), shape);
    const bool is_state = input == kInitialHidden || input == kInitialCell;
    require(is_float(call.input(input).dtype()), "an input does not hold floats");
    return reshape(slice(is_state ? swapped(call.input(input)) : call.input(input), 0, direction, 1), shape);
  }

  /// What each step of each sequence gives to the gates.
  Reals gate_inputs(int64_t direction) const {
    const Tensor weights = transpose(part(kWeights, direction, {width, features}), {1, 0});
    const Tensor products = matrix_product(swapped(call.input(kX)), weights, {steps, batch, width});
    return update(products, Arithmetic::Add, slice(part(kBias, direction, {2, width}), 0, 0, 1)).reals();
  }

  Cell cell(const Kind& kind, int64_t direction) const {
    return {size,
            transpose(part(kRecurrence, direction, {width, size}), {1, 0}).reals(),
            slice(part(kBias, direction, {2, width}), 0, 1, 1).reals(),
            part(kPeepholes, direction, {3 * size}).reals(),
            activations_of(call, kind, direction),
            call.has("clip") ? std::abs(call.real("clip")) : HUGE_VAL,
            call.flag("linear_before_reset"),
            call.flag("input_forget"),
            {},
            {}};
  }

  const Call& call;
  bool batch_first;
  int64_t steps, batch, features, directions, size, width;
};

Tensors run(const Call& call, const Kind& kind) {
  require(is_float(call.input().dtype()), "an input does not hold floats");
  const Layer layer(call, kind);
  const int64_t size = layer.size;
  const Shape state_shape{layer.directions, layer.batch, size};
  const Shape output_shape{layer.steps, layer.directions, layer.batch, size};
  const Integers lengths = call.has(kLengths) ? reshape(call.input(kLengths), {layer.batch}).integers()
                                              : Integers(affordable_count({&layer.batch, 1}), layer.steps);
  Reals outputs(affordable_count(output_shape));
  Reals hidden;
  Reals memory;
  for (int64_t direction = 0; direction < layer.directions; ++direction) {
    const bool backward = direction == 1 || call.text("direction") == "reverse";
    const Reals inputs = layer.gate_inputs(direction);
    const Tensor first_hidden = layer.part(kInitialHidden, direction, {layer.batch, size});
    const Tensor first_memory = layer.part(kInitialCell, direction, {layer.batch, size});
    Cell cell = layer.cell(kind, direction);
    for (int64_t sequence = 0; sequence < layer.batch; ++sequence) {
      const int64_t length = lengths[sequence];
      require(length > 0 && length <= layer.steps, "a sequence is empty or its length is out of range");
      cell.hidden = slice(first_hidden, 0, sequence, 1).reals();
      cell.memory = slice(first_memory, 0, sequence, 1).reals();
      for (int64_t i = 0; i < length; ++i) {
        const int64_t step = backward ? length - 1 - i : i;
        kind.step(cell, inputs.data() + (step * layer.batch + sequence) * layer.width);
        const int64_t row = (step * layer.directions + direction) * layer.batch + sequence;
        std::copy_n(cell.hidden.begin(), size, outputs.begin() + row * size);
      }
      hidden.insert(hidden.end(), cell.hidden.begin(), cell.hidden.end());
      memory.insert(memory.end(), cell.memory.begin(), cell.memory.end());
    }
  }
  const DType dtype = call.input().dtype();
  const Tensor y = exact_tensor(dtype, output_shape, outputs);
  return {layer.batch_first ? transpose(y, {2, 0, 1, 3}) : y, layer.swapped(exact_tensor(dtype, state_shape, hidden)),
          layer.swapped(exact_tensor(dtype, state_shape, memory))};
}

constexpr Entry kRecurrentKernels[] = {
    {"GRU", [](const Call& call) { return run(call, kGru); }},
    {"LSTM", [](const Call& call) { return run(call, kLstm); }},
    {"RNN", [](const Call& call) { return run(call, kRnn); }},
};

}  // namespace

std::span<const Entry> recurrent_kernels() { return kRecurrentKernels; }

}  // namespace opgraft::rt::kernels
