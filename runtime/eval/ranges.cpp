#include "runtime/eval/ranges.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>

#include "runtime/eval/data.hpp"
#include "runtime/eval/infer_bodies.hpp"
#include "runtime/eval/operands.hpp"

namespace opgraft::rt {
namespace {

constexpr double kLargestHalf = 65504;
constexpr double kLeastNormalHalf = 0x1p-14;
constexpr double kUnbounded = std::numeric_limits<double>::infinity();
/// How large an input or a layer's result is taken to be. Bounds that held for all data would grow with every layer.
constexpr double kOrdinary = 16;

/// These give ordinary numbers whatever they are given.
constexpr std::string_view kBounding[] = {"Atan",
                                          "Attention",
                                          "BatchNormalization",
                                          "Cos",
                                          "Erf",
                                          "GroupNormalization",
                                          "GroupNormalizationPerGroup",
                                          "GRU",
                                          "HardSigmoid",
                                          "InstanceNormalization",
                                          "LayerNormalization",
                                          "Log",
                                          "LpNormalization",
                                          "LSTM",
                                          "MeanVarianceNormalization",
                                          "Reciprocal",
                                          "RMSNormalization",
                                          "Sigmoid",
                                          "Sign",
                                          "Sin",
                                          "Softmax",
                                          "Softmax2D",
                                          "Softsign",
                                          "Sqrt",
                                          "Tanh",
                                          "com.microsoft.Attention",
                                          "com.microsoft.GroupQueryAttention",
                                          "com.microsoft.MultiHeadAttention",
                                          "ov.GroupNormalization",
                                          "ov.MVN",
                                          "ov.NormalizeL2",
                                          "ov.ScaledDotProductAttention"};
constexpr std::string_view kGrowing[] = {"Cosh",       "CumProd",
                                         "CumSum",     "Exp",
                                         "ReduceProd", "ReduceSumSquare",
                                         "Sinh",       "Tan",
                                         "ov.CumSum",  "ov.SquaredDifference"};
constexpr std::string_view kLayers[] = {"Conv",           "ConvTranspose",       "Einsum",   "Gemm", "MatMul",
                                        "ov.Convolution", "ov.GroupConvolution", "ov.MatMul"};

bool is_among(std::span<const std::string_view> names, std::string_view name) {
  return std::find(names.begin(), names.end(), name) != names.end();
}

struct Estimate {
  /// Of the largest magnitude.
  double size = 0;
  /// Computed from integers and constants alone, as sizes and positions are. Half floats skip integers above 2048.
  bool is_count = false;

  bool fits() const { return size <= kLargestHalf && !is_count; }
  friend bool operator==(Estimate, Estimate) = default;
};

/// Infinities are left out, since they convert exactly.
double largest_magnitude(const Tensor& tensor) {
  float largest = 0;
  tensor.cast(DType::F32).stream([&](std::string_view bytes) {
    for (size_t at = 0; at < bytes.size(); at += sizeof(float)) {
      float number = 0;
      std::memcpy(&number, &bytes[at], sizeof number);
      if (std::abs(number) > largest && std::isfinite(number)) largest = std::abs(number);
    }
  });
  return largest;
}

/// A single tiny number is an epsilon or a scale that half floats would lose, along with what is computed from it.
double size_of(const Tensor& tensor) {
  const double largest = largest_magnitude(tensor);
  return tensor.count() == 1 && largest > 0 && largest < kLeastNormalHalf ? kUnbounded : largest;
}

class Estimator {
 public:
  explicit Estimator(Session& session) : session_(session), model_(session.model), walked_(model_.graph_count()) {
    estimates_.resize(model_.value_count());
    session.fits_half.assign(model_.value_count(), false);
    for (ValueId value{0}; value.index < model_.value_count(); ++value.index) {
      const Tensor* tensor = model_.is_read(value) ? model_.constant(value) : nullptr;
      if (tensor != nullptr && is_float(tensor->dtype())) estimates_[value].size = size_of(*tensor);
      if (tensor == nullptr && model_[value].kind != Value::Kind::Result) estimates_[value].size = kOrdinary;
    }
  }

  void walk(GraphId graph, int depth) {
    walked_[graph.index] = true;
    for (const NodeId node : memo_of(session_).sorter.sorted_nodes(graph)) {
      if (model_.output(node) && model_.constant(model_.output(node)) != nullptr) continue;
      std::vector<GraphId> bodies = bodies_in(model_.attributes(node));
      const auto& functions = memo_of(session_).functions;
      const auto callee = functions.find(model_[node].op);
      if (callee != functions.end()) bodies.push_back(model_.functions[callee->second].body);
      bodies.empty() ? visit(node) : visit_bodies(node, bodies, depth);
    }
  }

  /// For another round, in which a loop's body starts from what it gave.
  void restart() { walked_.assign(walked_.size(), false); }

 private:
  /// Returns whether the estimate grew.
  bool raise(ValueId value, ValueId source) {
    if (!value || !source) return false;
    const Estimate old = estimates_[value];
    estimates_[value] = {std::max(old.size, estimates_[source].size), old.is_count || estimates_[source].is_count};
    return estimates_[value] != old;
  }

  /// A loop's body has a count and a condition before the values that it carries, and gives the condition first.
  void visit_bodies(NodeId node, std::span<const GraphId> bodies, int depth) {
    const size_t controls = model_.op(node).name == "Loop" ? 1 : 0;
    for (const GraphId body : bodies) {
      const NodeId sink = model_[body].sink;
      bool has_grown = false;
      for (size_t i = 0; i < model_[body].inputs.size(); ++i) {
        has_grown |= raise(model_[body].inputs[i].value, model_.input(node, i));
        if (model_[body].owner && i >= controls) raise(model_[body].inputs[i].value, model_.input(sink, i - controls));
      }
      if ((has_grown || !walked_[body.index]) && depth < kMaxBodyNesting) walk(body, depth + 1);
      for (size_t i = 0; i < model_[node].output_count; ++i)
        raise(model_.output(node, i), model_.input(sink, i + controls));
    }
  }

  void visit(NodeId node) {
    std::vector<ValueId> inputs = model_.inputs(node);
    std::erase_if(inputs, [&](ValueId input) { return !input || !is_float(model_.type(input).dtype); });
    const View view = plainest_view(session_, node);
    const Estimate result = view ? estimate(view, inputs) : Estimate{kOrdinary};
    const bool fits = result.fits() && std::all_of(inputs.begin(), inputs.end(),
                                                   [&](ValueId input) { return estimates_[input].fits(); });
    for (const ValueId output : model_.outputs(node)) {
      if (!output) continue;
      estimates_[output] = result;
      session_.fits_half[output.index] = fits;
    }
    if (view && view.family().name == "Div" && inputs.size() == 2 && !is_constant(inputs[1]) && model_.output(node))
      spare_divisor(node);
  }

  /// A small divisor would become 0. So the division stays in f32, and so do the last few steps to its divisor.
  void spare_divisor(NodeId division) {
    constexpr int kMostSteps = 8;
    session_.fits_half[model_.output(division).index] = false;
    ValueId value = model_.input(division, 1);
    for (int step = 0; step < kMostSteps && value && model_[value].producer; ++step) {
      const NodeId node = model_[value].producer;
      const View view = plainest_view(session_, node);
      if (!view || is_among(kLayers, view.family().name)) return;
      session_.fits_half[value.index] = false;
      if (is_among(kBounding, view.family().name)) return;
      value = model_.input(node, 0);
    }
  }

  bool is_constant(ValueId value) const { return static_cast<bool>(constant_of(session_, value)); }

  Estimate estimate(View view, std::span<const ValueId> inputs) {
    const std::string_view op = view.family().name;
    if (is_among(kBounding, op)) return {kOrdinary};
    const ValueId first = model_.input(view.node, 0);
    const bool has_counts = first && is_integer(model_.type(first).dtype) && info(model_.type(first).dtype).bits > 8;
    if (op == "Range" || op == "ov.Range" || (op == "Cast" && has_counts)) return {kOrdinary, true};
    if (op == "ConstantOfShape") {
      const Constant value = constant_of(session_, operand_named(session_, view, "value"));
      return {value && is_float(value.dtype) ? size_of(*value.stored) : 0};
    }
    std::vector<ValueId> computed(inputs.begin(), inputs.end());
    std::erase_if(computed, [&](ValueId input) { return is_constant(input); });
    const auto is_count = [&](ValueId input) { return estimates_[input].is_count; };
    return {size_of_result(view, inputs), !computed.empty() && std::all_of(computed.begin(), computed.end(), is_count)};
  }

  double size_of_result(View view, std::span<const ValueId> inputs) {
    const std::string_view op = view.family().name;
    double largest = inputs.empty() ? kOrdinary : 0;
    for (const ValueId input : inputs) largest = std::max(largest, estimates_[input].size);
    if (is_among(kGrowing, op)) return kUnbounded;
    if (inputs.empty()) return largest;
    if (op == "Pow") return is_root(model_.input(view.node, 1)) ? kOrdinary : kUnbounded;
    if (op == "ReduceSum" || op == "ReduceL1") return largest * terms_summed(view.node);
    if (op == "Clip") return clipped(view, largest);
    if (inputs.size() < 2) return largest;
    if (op == "Mul") return inputs[0] == inputs[1] ? kUnbounded : product(inputs[0], inputs[1]);
    if (op == "Div") return quotient(inputs[0], inputs[1]);
    if (!is_among(kLayers, op) || largest > kLargestHalf) return largest;
    // Weights are trained to keep a layer's result ordinary, so only an extreme product is passed on.
    const double extreme = product(inputs[0], inputs[1]);
    return extreme > kLargestHalf ? extreme : kOrdinary;
  }

  /// Two computed values are seldom large at once: one is a gate, or a weight of attention.
  double product(ValueId a, ValueId b) const {
    const auto [low, high] = std::minmax(estimates_[a].size, estimates_[b].size);
    return is_constant(a) || is_constant(b) ? (low == 0 ? 0 : high * low) : high * std::max(1.0, low / kOrdinary);
  }

  /// Dividing by a large value or by a count is how a sum is normalised.
  double quotient(ValueId a, ValueId b) const {
    const Object divisor = uniform_number(constant_of(session_, b));
    if (divisor.is_number() && divisor.real() != 0) return estimates_[a].size / std::abs(divisor.real());
    return estimates_[b].size > kOrdinary || estimates_[b].is_count ? kOrdinary : estimates_[a].size;
  }

  bool is_root(ValueId exponent) const {
    const Object number = uniform_number(constant_of(session_, exponent));
    return number.is_number() && number.real() <= 1;
  }

  double clipped(View view, double largest) const {
    double bound = 0;
    for (const std::string_view name : {"min", "max"}) {
      const Object given = operand_named(session_, view, name);
      const Object number = given.is_number() ? given : uniform_number(constant_of(session_, given));
      if (!number.is_number() || (number.real() != 0 && std::abs(number.real()) < kLeastNormalHalf)) return largest;
      bound = std::max(bound, std::abs(number.real()));
    }
    return std::min(bound, largest);
  }

  double terms_summed(NodeId node) const {
    DimPool& dims = model_.types.dims;
    const auto count = [&](ValueId value) {
      if (!value || !model_.type(value).shape) return dims.fresh();
      Dim total = 1;
      for (const Dim size : *model_.type(value).shape) total = dims.multiply(total, size);
      return total;
    };
    const Dim terms = dims.floor_divide(count(model_.input(node, 0)), count(model_.output(node)));
    return terms.is_constant() ? static_cast<double>(terms.constant()) : kLargestHalf;
  }

  Session& session_;
  Model& model_;
  Table<ValueId, Estimate> estimates_;
  /// By graph.
  std::vector<bool> walked_;
};

}  // namespace

size_t estimate_ranges(Session& session) {
  infer_all(session);
  Estimator estimator(session);
  estimator.walk(Model::kMain, 0);
  if (session.model.graph_count() > 1) {
    estimator.restart();
    estimator.walk(Model::kMain, 0);
  }
  return 0;
}

}  // namespace opgraft::rt
