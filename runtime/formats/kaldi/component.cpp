#include "runtime/formats/kaldi/component.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "runtime/support/utf8.hpp"

namespace opgraft::rt::kaldi {
namespace {

struct Field {
  enum class Kind : uint8_t { Matrix, Vector, Integer, Integers, Real, Boolean, Flag };

  std::string_view token;
  Kind kind = Kind::Flag;
  /// As stdlib/ops/kaldi.rules names the operand.
  std::string_view name;
  bool required = true;
};

using enum Field::Kind;

// The first two become no attribute, since the width of the input says as much.
constexpr Field kDim{"<Dim>", Integer, "dim"};
constexpr Field kInputDim{"<InputDim>", Integer, "input_dim"};
constexpr Field kOutputDim{"<OutputDim>", Integer, "output_dim"};

constexpr Field kLinearParams{"<LinearParams>", Matrix, "weights"};
constexpr Field kBiasParams{"<BiasParams>", Vector, "bias"};
constexpr Field kScales{"<Scales>", Vector, "scales"};
constexpr Field kOffsets{"<Offsets>", Vector, "offsets"};
constexpr Field kTargetRms{"<TargetRms>", Real, "target_rms", false};
constexpr Field kDropoutProportion{"<DropoutProportion>", Real, "dropout_proportion"};

constexpr Field optional(Field field) {
  field.required = false;
  return field;
}

struct Layout {
  std::string_view type;
  std::array<Field, 6> fields;
};

constexpr Layout kLayouts[] = {
    {"AffineComponent", {kLinearParams, kBiasParams}},
    {"BackpropTruncationComponent", {kDim, {"<Scale>", Real, "scale", false}}},
    {"BatchNormComponent",
     {kDim,
      {"<StatsMean>", Vector, "mean"},
      {"<StatsVar>", Vector, "variance"},
      {"<Epsilon>", Real, "epsilon"},
      kTargetRms,
      {"<Count>", Real, "count"}}},
    {"ClipGradientComponent", {kDim}},
    {"DropoutComponent", {kDim, kDropoutProportion}},
    {"DropoutMaskComponent", {kOutputDim, kDropoutProportion, {"<Continuous>", Flag, "continuous", false}}},
    {"ElementwiseProductComponent", {kInputDim, kOutputDim}},
    {"FixedAffineComponent", {kLinearParams, kBiasParams}},
    {"FixedBiasComponent", {Field{"<Bias>", Vector, "offsets"}}},
    {"FixedScaleComponent", {kScales}},
    {"GeneralDropoutComponent", {kDim}},
    {"LinearComponent", {Field{"<Params>", Matrix, "weights"}}},
    {"LogSoftmaxComponent", {kDim}},
    {"LstmNonlinearityComponent",
     {Field{"<Params>", Matrix, "peepholes"}, {"<UseDropout>", Boolean, "use_dropout", false}}},
    {"NaturalGradientAffineComponent", {kLinearParams, kBiasParams}},
    {"NaturalGradientPerElementScaleComponent", {Field{"<Params>", Vector, "scales"}}},
    {"NoOpComponent", {kDim}},
    {"NormalizeComponent",
     {optional(kDim),
      optional(kInputDim),
      {"<BlockDim>", Integer, "block_dim", false},
      kTargetRms,
      {"<AddLogStddev>", Boolean, "add_log_stddev", false}}},
    {"PerElementOffsetComponent", {kOffsets, optional(kDim)}},
    {"PerElementScaleComponent", {Field{"<Params>", Vector, "scales"}}},
    {"PermuteComponent", {Field{"<ColumnMap>", Integers, "column_map"}}},
    {"RectifiedLinearComponent", {kDim}},
    {"ScaleAndOffsetComponent", {kDim, kScales, kOffsets}},
    {"SigmoidComponent", {kDim}},
    {"SoftmaxComponent", {kDim}},
    {"SpecAugmentTimeMaskComponent", {kDim}},
    {"TanhComponent", {kDim}},
    {"TdnnComponent", {kLinearParams, optional(kBiasParams), {"<TimeOffsets>", Integers, "time_offsets"}}},
};

/// `monostate` for an empty array, which is how Kaldi writes an absent one.
Attribute::Data read_field(Scanner& scanner, Field::Kind kind) {
  switch (kind) {
    case Integer: return int64_t{scanner.integer()};
    case Real: return scanner.real();
    case Boolean: return int64_t{scanner.boolean()};
    case Flag: return int64_t{1};
    case Integers:
      if (std::vector<int64_t> numbers = scanner.integers(); !numbers.empty()) return numbers;
      break;
    case Matrix:
    case Vector:
      if (Tensor tensor = kind == Matrix ? scanner.matrix() : scanner.vector(); tensor.count() > 0) return tensor;
      break;
  }
  return {};
}

/// The fields that are present, in the layout's order.
Attributes read_fields(Scanner& scanner, const Layout& layout, const std::string& subject) {
  Attributes found(layout.fields.size());
  // Old versions of Kaldi close some components with the opening token.
  const std::string opening = fmt::format("<{}>", layout.type);
  const std::string closing = fmt::format("</{}>", layout.type);
  for (std::string token = scanner.word(); token != closing && token != opening; token = scanner.word()) {
    if (token == "<ComponentName>" || token == "</Nnet3>") scanner.fail(fmt::format("{} lacks {}", subject, closing));
    for (size_t i = 0; i < found.size(); ++i) {
      const Field& field = layout.fields[i];
      if (field.token == token) found[i] = {std::string(field.name), read_field(scanner, field.kind)};
    }
    scanner.skip_values();
  }
  const auto is_absent = [](const Attribute& each) { return std::holds_alternative<std::monostate>(each.data); };
  for (size_t i = 0; i < found.size(); ++i) {
    const Field& field = layout.fields[i];
    if (field.required && !field.token.empty() && is_absent(found[i])) {
      scanner.fail(fmt::format("{} has no {}", subject, field.token));
    }
  }
  std::erase_if(found, is_absent);
  return found;
}

template <typename T>
T field_or(const Attributes& fields, std::string_view name, const T& fallback) {
  const Attribute* field = find_attribute(fields, name);
  return field != nullptr ? std::get<T>(field->data) : std::move(fallback);
}

void set_widths(Component& component, const Attributes& fields) {
  const auto integer = [&](std::string_view name, int64_t fallback) { return field_or(fields, name, fallback); };
  const auto length = [&](std::string_view name) {
    return std::ssize(field_or<std::vector<int64_t>>(fields, name, {}));
  };
  const Shape shape = component.weights.empty() ? Shape{length("column_map")} : component.weights[0].tensor.shape();
  int64_t& input = component.input_width;
  int64_t& output = component.output_width;
  input = integer(kInputDim.name, integer(kDim.name, shape.back()));
  output = integer(kOutputDim.name, shape.size() == 2 ? shape[0] : input);
  if (component.type == "TdnnComponent") {
    input /= length("time_offsets");
  } else if (component.type == "LstmNonlinearityComponent") {
    input = 5 * shape[1] + 3 * integer("use_dropout", 0);
    output = 2 * shape[1];
  } else if (integer("add_log_stddev", 0) != 0) {
    output += input / std::max<int64_t>(integer("block_dim", input), 1);
  }
}

}  // namespace

Component read_component(Scanner& scanner) {
  scanner.enter("the list of components");
  scanner.expect("<ComponentName>");
  Component component{.name = scanner.word()};
  const std::string subject = fmt::format("component '{}'", printable(component.name));
  scanner.enter(subject);
  const std::string token = scanner.word();
  const Layout* layout = std::find_if(std::begin(kLayouts), std::end(kLayouts),
                                      [&](const Layout& each) { return token == fmt::format("<{}>", each.type); });
  if (layout == std::end(kLayouts)) {
    scanner.fail(fmt::format("{} is a {}, which is not supported", subject, printable(token)));
  }
  component.type = layout->type;
  const Attributes fields = read_fields(scanner, *layout, subject);
  for (const Attribute& field : fields) {
    if (const auto* tensor = std::get_if<Tensor>(&field.data)) {
      component.weights.push_back({field.name, *tensor});
    } else if (field.name != kDim.name && field.name != kInputDim.name) {
      component.attributes.push_back(field);
    }
  }
  set_widths(component, fields);
  return component;
}

}  // namespace opgraft::rt::kaldi
