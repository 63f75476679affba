#include "runtime/api/surgery.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "runtime/api/value_names.hpp"
#include "runtime/eval/build.hpp"
#include "runtime/eval/call.hpp"
#include "runtime/eval/data.hpp"
#include "runtime/eval/infer.hpp"
#include "runtime/graph/polynomial.hpp"
#include "runtime/rewrite/surgery/cut.hpp"
#include "runtime/rewrite/surgery/resize.hpp"
#include "runtime/support/number.hpp"
#include "runtime/support/suggest.hpp"

namespace opgraft {
namespace {

using rt::Dim;
using rt::NewSize;
using rt::Object;
using rt::ValueId;

bool is_nameless(const Size& size) { return size == Size("?") || size == Size(-1); }

Dim dim_for(rt::Model& model, const Size& size) {
  if (is_nameless(size)) return model.types.dims.fresh();
  if (const auto* name = std::get_if<std::string>(&size)) return model.types.dims.named(*name);
  const int64_t number = std::get<int64_t>(size);
  if (number < 0 || number > rt::kMaxSize) throw UsageError(fmt::format("{} is not a size", number));
  return number;
}

std::vector<Dim> dims_of(const rt::Model& model, ValueId value) {
  return model.type(value).shape.value_or(std::vector<Dim>());
}

std::string describe_input(const rt::Model& model, ValueId input) {
  return fmt::format("'{}' is {}", model[input].name, model.types.text(model[input].type));
}

/// Gives an input of unknown rank this one.
void require_rank(rt::Model& model, ValueId input, size_t rank) {
  rt::Type type = model.type(input);
  if (type.kind != rt::Type::Kind::Tensor || (type.shape && type.shape->size() != rank)) {
    throw Error(model.path, fmt::format("{}, so it cannot have {} dims", describe_input(model, input), rank));
  }
  if (type.shape) return;
  std::generate_n(std::back_inserter(type.shape.emplace()), rank, [&] { return model.types.dims.fresh(); });
  const rt::TypeId ranked = model.types.intern(std::move(type));
  rt::retype(model, input, ranked);
  for (rt::Port& port : model[rt::Model::kMain].inputs) {
    if (port.value == input) port.type = ranked;
  }
}

/// The inputs that callers must give.
std::vector<ValueId> required_inputs(const rt::Model& model) {
  std::vector<ValueId> inputs;
  for (const rt::Port& port : model[rt::Model::kMain].inputs) {
    if (!model[port.value].stored) inputs.push_back(port.value);
  }
  return inputs;
}

/// The first axes that have no name and agree with that of the first input that is more than a vector.
std::vector<NewSize> batch_axes(const rt::Model& model, Dim size) {
  std::vector<ValueId> inputs = required_inputs(model);
  std::erase_if(inputs, [&](ValueId input) { return dims_of(model, input).empty(); });
  std::stable_partition(inputs.begin(), inputs.end(), [&](ValueId input) { return dims_of(model, input).size() > 1; });
  std::vector<NewSize> axes;
  for (const ValueId input : inputs) {
    const Dim lead = dims_of(model, inputs[0])[0];
    const Dim own = dims_of(model, input)[0];
    if (lead.is_constant() ? own == lead : lead.youngest() > 0 && own.youngest() > 0) axes.push_back({input, 0, size});
  }
  return axes;
}

/// The axes of the inputs that a key of `ApplyOptions::dims` stands for.
std::vector<NewSize> axes_called(const rt::Model& model, const ValueNames& names, const std::string& key, Dim size) {
  std::vector<NewSize> axes;
  for (const rt::Port& port : model[rt::Model::kMain].inputs) {
    const std::vector<Dim> dims = dims_of(model, port.value);
    for (size_t axis = 0; axis < dims.size(); ++axis) {
      if (!key.empty() && dims[axis].name() == key) axes.push_back({port.value, axis, size});
    }
  }
  if (!axes.empty()) return axes;
  if (key == "batch") return batch_axes(model, size);
  const size_t colon = key.rfind(':');
  const auto axis = colon != std::string::npos ? parse_number<int64_t>(key.substr(colon + 1)) : std::nullopt;
  const ValueId input = axis ? names.find(key.substr(0, colon)) : ValueId{};
  if (!axis || !input || model[input].kind != rt::Value::Kind::Input) return {};
  const int64_t rank = std::ssize(dims_of(model, input));
  if (*axis < -rank || *axis >= rank) {
    throw Error(model.path, fmt::format("{}, which has no axis {}", describe_input(model, input), *axis));
  }
  return {{input, static_cast<size_t>((*axis + rank) % rank), size}};
}

[[noreturn]] void fail_to_find_dim(const rt::Model& model, const std::string& key) {
  std::vector<std::string_view> names;
  std::string inputs;
  for (const ValueId input : required_inputs(model)) {
    for (const Dim dim : dims_of(model, input)) names.push_back(dim.name());
    inputs += ", " + describe_input(model, input);
  }
  std::erase(names, "");
  const std::string nearest = did_you_mean(key, names);
  throw Error(model.path, fmt::format("no input has a dim called '{}'", key),
              nearest.empty() ? "name a dim, `batch` or INPUT:AXIS" + inputs : nearest);
}

/// The sizes that have not been given to an input yet.
struct Wishes {
  std::map<std::string, std::vector<Size>> shapes;
  std::map<std::string, Size> dims;
};

/// Grants the wishes that are about the present inputs, and returns the others.
Wishes resize(rt::Session& session, const Wishes& wishes) {
  rt::Model& model = session.model;
  if (wishes.shapes.empty() && wishes.dims.empty()) return {};
  const ValueNames names(model);
  Wishes left;
  std::vector<NewSize> sizes;
  for (const auto& [name, shape] : wishes.shapes) {
    const ValueId input = names.find(name);
    if (!input || model[input].kind != rt::Value::Kind::Input) {
      left.shapes.emplace(name, shape);
      continue;
    }
    require_rank(model, input, shape.size());
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      const bool stays = is_nameless(shape[axis]) && !dims_of(model, input)[axis].is_constant();
      if (!stays) sizes.push_back({input, axis, dim_for(model, shape[axis])});
    }
  }
  for (const auto& [key, size] : wishes.dims) {
    const std::vector<NewSize> axes = axes_called(model, names, key, dim_for(model, size));
    if (axes.empty()) left.dims.emplace(key, size);
    sizes.insert(sizes.end(), axes.begin(), axes.end());
  }
  rt::resize_inputs(session, sizes);
  return left;
}

Object object_of(const nlohmann::json& json, int depth) {
  if (json.is_boolean()) return Object::boolean(json.get<bool>());
  if (json.is_string()) return Object::string(json.get<std::string>());
  if (json.is_number_float()) return Object::real(json.get<double>());
  if (json.is_number_integer() && (!json.is_number_unsigned() || json.get<uint64_t>() <= INT64_MAX)) {
    return Object::integer(json.get<int64_t>());
  }
  if (!json.is_array() || depth >= rt::kMaxListNesting) return Object::unknown();
  std::vector<Object> items;
  items.reserve(json.size());
  for (const nlohmann::json& item : json) items.push_back(object_of(item, depth + 1));
  return Object::list(std::move(items));
}

/// JSON, whose outermost brackets may be left out, as may the quotes of a single string.
Object parse_value(const std::string& text, DType dtype) {
  if (dtype == DType::String && !text.starts_with('[')) return Object::string(text);
  if (text == "True" || text == "False") return Object::boolean(text == "True");
  if (const auto whole = parse_number<int64_t>(text)) return Object::integer(*whole);
  if (const auto real = parse_number<double>(text)) return Object::real(*real);
  const auto json = nlohmann::json::parse("[" + text + "]", nullptr, false);
  if (json.is_discarded() || json.empty()) {
    throw UsageError("", fmt::format("'{}' is not a value", text), "write `true`, `3`, `0.5` or `[[1, 2], [3, 4]]`");
  }
  return object_of(json.size() == 1 ? json[0] : json, 0);
}

/// A single number fills a fixed shape. Lists decide the sizes that are open.
rt::Tensor tensor_for(rt::Session& session, ValueId input, const std::string& text) {
  const rt::Model& model = session.model;
  rt::Type type = model.type(input);
  std::string hint;
  try {
    const Object data = parse_value(text, type.dtype);
    const std::optional<std::vector<Dim>> given = rt::shape_of(model, data);
    if (type.shape && given && given->size() == type.shape->size()) {
      std::transform(given->begin(), given->end(), type.shape->begin(), type.shape->begin(),
                     [](Dim listed, Dim declared) { return declared.is_constant() ? declared : listed; });
    }
    if (type.shape && !rt::constant_dims(type.shape)) hint = "give every element in nested lists, or fix the shape too";
    const auto tensor = type.kind == rt::Type::Kind::Tensor ? rt::typed_tensor(session, data, type) : std::nullopt;
    if (tensor) return *tensor;
  } catch (const rt::Fault& fault) {
    hint = fault.message;
  }
  throw Error(model.path, fmt::format("{}, so it cannot be {}", describe_input(model, input), text), hint);
}

void set_inputs(rt::Session& session, const std::map<std::string, std::string>& values) {
  rt::Model& model = session.model;
  const ValueNames names(model);
  std::vector<NewSize> sizes;
  std::map<ValueId, rt::Tensor> tensors;
  for (const auto& [name, text] : values) {
    const ValueId input = names.input(name);
    const rt::Tensor& tensor = tensors[input] = tensor_for(session, input, text);
    require_rank(model, input, tensor.shape().size());
    for (size_t axis = 0; axis < tensor.shape().size(); ++axis) sizes.push_back({input, axis, tensor.shape()[axis]});
  }
  for (auto& [input, tensor] : tensors) model[input].stored = {};
  rt::resize_inputs(session, sizes);
  for (auto& [input, tensor] : tensors) rt::fix_input(model, input, std::move(tensor));
}

}  // namespace

void change_interface(rt::Session& session, const ApplyOptions& options) {
  rt::Model& model = session.model;
  std::vector<ValueId> inputs;
  if (!options.inputs.empty() || !options.outputs.empty()) {
    const ValueNames names(model);
    inputs = names.values(options.inputs);
    // This comes before inference, so that a head which is wrong can be cut off.
    if (!options.outputs.empty()) rt::cut_at_outputs(session, names.values(options.outputs), inputs);
  }
  if (!inputs.empty() || changes_sizes(options)) rt::infer_all(session);
  // The old inputs get their sizes first, since the new ones' follow from them.
  Wishes wishes = resize(session, {options.shapes, options.dims});
  if (!inputs.empty()) {
    rt::cut_at_inputs(session, inputs);
    wishes = resize(session, wishes);
  }
  for (const auto& wish : wishes.shapes) ValueNames(model).input(wish.first);
  for (const auto& wish : wishes.dims) fail_to_find_dim(model, wish.first);
  if (!options.set.empty()) set_inputs(session, options.set);
  if (!options.rename.empty()) rename_values(model, options.rename);
}

}  // namespace opgraft
