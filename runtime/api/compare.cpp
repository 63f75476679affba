#include "opgraft/compare.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <set>
#include <unordered_map>

#include "opgraft/rules.hpp"
#include "runtime/api/compiled_rules.hpp"
#include "runtime/eval/evaluate.hpp"
#include "runtime/eval/infer.hpp"
#include "runtime/eval/samples.hpp"
#include "runtime/formats/npz.hpp"
#include "runtime/rewrite/lowering.hpp"
#include "runtime/support/suggest.hpp"
#include "runtime/support/utf8.hpp"
#include "runtime/tensor/difference.hpp"
#include "runtime/tensor/text.hpp"

namespace opgraft {
namespace {

using rt::Tensors;
using Values = std::vector<rt::ValueId>;
using Arrays = std::map<std::string, rt::Tensor>;

/// Sizes for symbolic dims, tried in turn until the first model runs: unlike ones, equal ones, ones, and those that
/// suit an image which is halved many times.
constexpr std::pair<int64_t, int64_t> kSizes[] = {{2, 1}, {2, 0}, {1, 0}, {32, 0}};

/// One of the two models, with the inputs that it is given.
struct Side {
  Side(const Model& loaded, const CompiledRules& rules, const Arrays& arrays)
      : model(loaded.internal()),
        session(rules.program_for(model), rules.natives(), model),
        evaluator(session, rt::lower_compound_ops),
        outputs(model.inputs(model[rt::Model::kMain].sink)) {
    for (const rt::Port& port : model[rt::Model::kMain].inputs) {
      if (!model[port.value].stored || arrays.contains(name(port.value))) inputs.push_back(port.value);
    }
  }

  std::string name(rt::ValueId value) const { return std::string(model[value].name); }

  Tensors run(const Tensors& given) {
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (model.types.merge(model[inputs[i]].type, model.types.of(given[i]))) continue;
      throw Error(model.path, fmt::format("the input '{}' is {}, but is given {}", name(inputs[i]),
                                          model.types.text(model[inputs[i]].type),
                                          rt::type_text(given[i].dtype(), given[i].shape())));
    }
    return evaluator.evaluate(model, outputs, inputs, given);
  }

  rt::Model& model;
  rt::Session session;
  rt::Evaluator evaluator;
  Values inputs;
  Values outputs;
};

/// Puts the second model's inputs or outputs in the order of the first's.
void pair_up(const Side& first, Side& second, Values Side::* list, std::string_view what) {
  if ((first.*list).size() != (second.*list).size()) {
    throw Error(second.model.path, fmt::format("the number of {} is {}, but in {} it is {}", what,
                                               (second.*list).size(), first.model.path, (first.*list).size()));
  }
  std::unordered_map<std::string_view, rt::ValueId> by_name;
  for (const rt::ValueId value : second.*list) by_name.emplace(second.model[value].name, value);
  Values ordered;
  for (const rt::ValueId value : first.*list) {
    const auto found = by_name.find(first.model[value].name);
    if (found == by_name.end()) return;
    ordered.push_back(found->second);
  }
  second.*list = std::move(ordered);
}

/// A second model that has all the outputs of the first, and exposes more, is compared on the first's.
void drop_further_outputs(Side& side, const Side& other) {
  std::set<std::string> names;
  for (const rt::ValueId value : other.outputs) names.insert(other.name(value));
  Values shared = side.outputs;
  std::erase_if(shared, [&](rt::ValueId value) { return !names.contains(side.name(value)); });
  if (shared.size() == other.outputs.size()) side.outputs = std::move(shared);
}

/// Made-up inputs must suit both models: the first's open dims that the second has fixed.
rt::Sampling::Sizes sizes_fixed_by(const Side& second, const Side& first) {
  rt::Sampling::Sizes sizes;
  for (size_t i = 0; i < first.inputs.size(); ++i) {
    const auto& own = first.model.type(first.inputs[i]).shape;
    const auto& other = second.model.type(second.inputs[i]).shape;
    for (size_t axis = 0; own && other && own->size() == other->size() && axis < own->size(); ++axis) {
      if (!(*own)[axis].is_constant() && (*other)[axis].is_constant())
        sizes.emplace_back((*own)[axis], (*other)[axis].constant());
    }
  }
  return sizes;
}

/// An array of another name is harmless, unless an input has none: then it is likely misspelled.
Tensors arrays_for(const Side& side, Arrays arrays, const std::string& path) {
  Tensors given;
  std::vector<std::string_view> missing;
  for (const rt::ValueId input : side.inputs) {
    const auto array = arrays.extract(side.name(input));
    given.push_back(array ? array.mapped() : rt::Tensor());
    if (!array) missing.push_back(side.model[input].name);
  }
  if (missing.empty() || arrays.empty()) return given;
  const std::string& stray = arrays.begin()->first;
  throw Error(path, fmt::format("the model has no input '{}', and its input '{}' has no array", stray, missing[0]),
              did_you_mean(stray, missing));
}

/// The inputs on which the model ran, and its outputs.
std::pair<Tensors, Tensors> run_on_samples(Side& side, const Tensors& given, rt::Sampling sampling) {
  std::string first_reason;
  Tensors tried;
  for (const auto& [size, step] : kSizes) {
    try {
      sampling.size = size;
      sampling.size_step = step;
      Tensors inputs = rt::sample_values(side.model, side.inputs, sampling, given);
      if (!first_reason.empty() && inputs == tried) break;
      tried = std::move(inputs);
      return {tried, side.run(tried)};
    } catch (const rt::Declined& declined) {
      if (first_reason.empty()) first_reason = declined.text();
    }
  }
  const bool made_up = std::any_of(given.begin(), given.end(), [](const rt::Tensor& tensor) { return !tensor; });
  throw Error(side.model.path, first_reason,
              made_up ? "if the made-up inputs are at fault, give `--inputs FILE.npz`" : "");
}

Comparison::Output compared(std::string name, const rt::Tensor& a, const rt::Tensor& b, std::optional<double> limit) {
  const rt::Difference found = limit ? rt::difference(a, b, {*limit, *limit}) : rt::difference(a, b);
  Comparison::Output output{std::move(name), rt::type_text(a.dtype(), a.shape()), found.largest, {}};
  if (!found.same_type) {
    output.largest = HUGE_VAL;
    output.mismatch = "the second model gives " + rt::type_text(b.dtype(), b.shape());
  } else if (!found.agrees()) {
    output.mismatch = rt::describe(found, a, b);
  }
  return output;
}

}  // namespace

bool Comparison::agrees() const {
  return std::all_of(outputs.begin(), outputs.end(), [](const Output& output) { return output.mismatch.empty(); });
}

Comparison compare(const Model& first, const Model& second, const CompareOptions& options) {
  const Arrays arrays = options.inputs.empty() ? Arrays() : rt::read_npz(options.inputs);
  const Rules tables = Rules::load({});
  Side a(first, tables.internal(), arrays);
  Side b(second, tables.internal(), arrays);
  pair_up(a, b, &Side::inputs, "inputs");
  drop_further_outputs(b, a);
  pair_up(a, b, &Side::outputs, "outputs");
  // Made-up indices must fit what they index, which only inference knows.
  if (!a.inputs.empty()) rt::infer_all(a.session);
  const auto [inputs, expected] =
      run_on_samples(a, arrays_for(a, arrays, options.inputs), {.seed = options.seed, .fixed = sizes_fixed_by(b, a)});
  Tensors actual;
  try {
    actual = b.run(inputs);
  } catch (const rt::Declined& declined) {
    throw Error(b.model.path, declined.text());
  }
  Comparison comparison;
  for (size_t i = 0; i < inputs.size(); ++i) {
    comparison.inputs.push_back({a.name(a.inputs[i]), rt::type_text(inputs[i].dtype(), inputs[i].shape())});
  }
  for (size_t i = 0; i < expected.size(); ++i) {
    comparison.outputs.push_back(compared(a.name(a.outputs[i]), expected[i], actual[i], options.tolerance));
  }
  return comparison;
}

std::string to_text(const Comparison& comparison) {
  std::string text;
  for (const Comparison::Input& input : comparison.inputs) {
    text += fmt::format("input  {}: {}\n", printable(input.name), input.type);
  }
  for (const Comparison::Output& output : comparison.outputs) {
    text +=
        fmt::format("output {}: {}, largest difference {:.3g}\n", printable(output.name), output.type, output.largest);
    if (!output.mismatch.empty()) text += fmt::format("  MISMATCH: {}\n", printable(output.mismatch));
  }
  return text + (comparison.agrees() ? "the models agree\n" : "the models differ\n");
}

}  // namespace opgraft
