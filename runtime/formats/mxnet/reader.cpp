#include <fmt/core.h>

#include <algorithm>
#include <filesystem>
#include <map>
#include <numeric>

#include "opgraft/error.hpp"
#include "runtime/formats/data_file.hpp"
#include "runtime/formats/mxnet.hpp"
#include "runtime/formats/mxnet/params.hpp"
#include "runtime/formats/mxnet/symbol.hpp"
#include "runtime/graph/names.hpp"

namespace opgraft::rt {
namespace {

using mxnet::Symbol;

constexpr std::string_view kSymbolEnding = "-symbol.json";
constexpr std::string_view kParamsEnding = ".params";
constexpr size_t kUnreadPerNode = 8;

/// The PREFIX of `PREFIX-0007.params` or `PREFIX.params`.
std::string params_prefix(std::string_view path) {
  path.remove_suffix(kParamsEnding.size());
  const size_t dash = path.find_last_not_of("0123456789");
  return std::string(dash != std::string_view::npos && path[dash] == '-' ? path.substr(0, dash) : path);
}

std::shared_ptr<const InputFile> open_params(const std::string& symbol_path) {
  if (!symbol_path.ends_with(kSymbolEnding)) throw Error(symbol_path, "an MXNet graph is named PREFIX-symbol.json");
  const std::filesystem::path path = symbol_path;
  std::string prefix = path.filename().string();
  prefix.resize(prefix.size() - kSymbolEnding.size());
  std::vector<std::string> found;
  std::error_code unreadable;
  for (const auto& entry : std::filesystem::directory_iterator(path.parent_path() / ".", unreadable)) {
    const std::string name = entry.path().filename().string();
    if (name.ends_with(kParamsEnding) && params_prefix(name) == prefix) found.push_back(path.parent_path() / name);
  }
  if (found.empty()) throw Error(symbol_path, fmt::format("there is no {}-EPOCH.params beside it", prefix));
  if (found.size() > 1) {
    throw Error(
        symbol_path, fmt::format("{} .params files belong to it", found.size()),
        fmt::format("give one of them as the model, such as {}", *std::max_element(found.begin(), found.end())));
  }
  const std::string name = std::filesystem::path(found[0]).filename();
  return open_data_file(symbol_path, name, [&](std::string_view why) {
    throw Error(symbol_path, fmt::format("its weights are in '{}', {}", name, why));
  });
}

/// How many of each node's outputs there must be for those that are read; none for a node that no head needs.
std::vector<uint32_t> output_counts(const Symbol& symbol) {
  std::vector<uint32_t> counts(symbol.nodes.size());
  const auto read = [&](const std::vector<Symbol::Entry>& entries) {
    for (const auto [node, output] : entries) counts[node] = std::max(counts[node], output + 1);
  };
  read(symbol.heads);
  for (size_t node = counts.size(); node-- > 0;) {
    if (counts[node] > 0) read(symbol.nodes[node].inputs);
  }
  return counts;
}

/// As MXNet's `list_outputs` has it.
std::string output_name(const Symbol::Node& node, uint32_t index) {
  if (node.op == "RNN" && index > 0) return node.name + (index == 1 ? "_state" : "_state_cell");
  return node.name + "_output" + (index > 0 || node.op == "SliceChannel" ? std::to_string(index) : "");
}

template <typename T>
const T* attribute_of(const Symbol::Node& node, std::string_view name) {
  const Attribute* attribute = find_attribute(node.attributes, name);
  return attribute != nullptr ? std::get_if<T>(&attribute->data) : nullptr;
}

TypeId input_type(TypePool& types, const Symbol::Node& variable, std::optional<size_t> rank) {
  const auto* number = attribute_of<int64_t>(variable, "__dtype__");
  const DType dtype = number != nullptr && *number >= 0 ? mxnet::dtype_numbered(*number) : DType::F32;
  const auto* recorded = attribute_of<Shape>(variable, "__shape__");
  if (recorded == nullptr && !rank) return types.tensor(dtype);
  std::vector<Dim> shape;
  for (const int64_t dim : recorded != nullptr ? *recorded : Shape(rank.value_or(0))) {
    shape.push_back(dim > 0 ? dim : types.dims.fresh());
  }
  return types.tensor(dtype, shape);
}

ValueId add_variable(Model& model, const Symbol::Node& variable, const mxnet::Params& params,
                     std::optional<size_t> rank) {
  if (const auto weight = params.find(variable.name); weight != params.end()) {
    return model.add_constant(Model::kMain, variable.name, weight->second);
  }
  // Gluon gives this attribute to every parameter and to no input.
  if (find_attribute(variable.attributes, "__wd_mult__") != nullptr) {
    throw Error(model.files[0]->path(), fmt::format("it has no array '{}', which {} needs", variable.name, model.path));
  }
  return model.add_input(Model::kMain, variable.name, input_type(model.types, variable, rank));
}

void add_operation(Model& model, const Symbol::Node& node, std::span<const ValueId> inputs,
                   std::vector<ValueId>& outputs) {
  for (uint32_t i = 0; i < outputs.size(); ++i) {
    outputs[i] = model.add_value(Model::kMain, output_name(node, i));
    model[outputs[i]].name_is_wish = true;
  }
  Attributes attributes = node.attributes;
  std::erase_if(attributes,
                [](const Attribute& each) { return each.name.starts_with("__") || each.name == "num_args"; });
  const NodeId added = model.add_node(Model::kMain, model.intern(Op{"mx", node.op}), inputs, outputs,
                                      model.intern(std::move(attributes)));
  model[added].name = model.keep(node.name);
  model[added].name_is_wish = true;
}

void build_graph(Model& model, const Symbol& symbol, const mxnet::Params& params) {
  const std::vector<uint32_t> counts = output_counts(symbol);
  // One short entry can name a high output, and with it all those before.
  size_t allowed = mxnet::kMaxOutputs + symbol.heads.size();
  for (const Symbol::Node& node : symbol.nodes) allowed += node.inputs.size() + kUnreadPerNode;
  if (std::accumulate(counts.begin(), counts.end(), size_t{0}) > allowed)
    throw Error(model.path, fmt::format("its nodes have more than {} outputs that nothing reads", mxnet::kMaxOutputs));
  const std::vector<std::optional<size_t>> ranks = mxnet::demanded_ranks(symbol);
  std::map<std::string_view, ValueId> variables;
  std::vector<std::vector<ValueId>> results(symbol.nodes.size());
  for (size_t index = 0; index < results.size(); ++index) {
    const Symbol::Node& node = symbol.nodes[index];
    results[index].resize(counts[index]);
    if (counts[index] == 0) continue;
    if (node.is_variable()) {
      // MXNet binds arguments by name, so two variables of one name are one.
      ValueId& variable = variables[node.name];
      if (!variable) variable = add_variable(model, node, params, ranks[index]);
      results[index][0] = variable;
      continue;
    }
    std::vector<ValueId> inputs;
    inputs.reserve(node.inputs.size());
    for (const auto [source, output] : node.inputs) inputs.push_back(results[source][output]);
    add_operation(model, node, inputs, results[index]);
  }
  for (const auto [source, output] : symbol.heads) {
    model.add_output(Model::kMain, {results[source][output], TypePool::kUnknown});
  }
}

}  // namespace

std::unique_ptr<Model> read_mxnet(const std::string& path) {
  const bool is_params = path.ends_with(kParamsEnding);
  auto model = std::make_unique<Model>();
  model->path = is_params ? params_prefix(path).append(kSymbolEnding) : path;
  const Symbol symbol = mxnet::read_symbol(model->path);
  model->files = {is_params ? InputFile::open(path) : open_params(path)};
  model->opsets = {{"", 17}, {"mx", 1}};
  (*model)[Model::kMain].name = "symbol";
  build_graph(*model, symbol, mxnet::read_params(model->files[0]));
  settle_names(*model);
  return model;
}

}  // namespace opgraft::rt
