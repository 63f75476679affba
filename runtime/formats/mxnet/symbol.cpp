#include "runtime/formats/mxnet/symbol.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <initializer_list>
#include <nlohmann/json.hpp>

#include "opgraft/error.hpp"
#include "runtime/support/file.hpp"
#include "runtime/support/number.hpp"
#include "runtime/support/one_of.hpp"

namespace opgraft::rt::mxnet {
namespace {

using nlohmann::json;

/// `(2, -1)`, `[3]`, `(4L,)` or a bare `-1`.
std::optional<std::vector<int64_t>> parse_tuple(std::string_view text) {
  constexpr std::string_view kBetween = "()[], L";
  std::vector<int64_t> numbers;
  for (size_t begin = text.find_first_not_of(kBetween); begin != std::string_view::npos;) {
    const size_t end = text.find_first_of(kBetween, begin);
    const auto number = parse_number<int64_t>(text.substr(begin, end - begin));
    if (!number) return std::nullopt;
    numbers.push_back(*number);
    begin = text.find_first_not_of(kBetween, end);
  }
  return numbers;
}

/// Where MXNet wants a tuple it also takes one number.
bool wants_tuple(std::string_view op, std::string_view key) {
  return is_one_of(key, {"shape", "axes"}) ||
         (key == "axis" && is_one_of(op, {"squeeze", "sum", "mean", "max", "min"}));
}

Attribute::Data parse_literal(const std::string& text, bool is_tuple) {
  if (is_tuple || text.starts_with('(') || text.starts_with('[')) {
    if (auto numbers = parse_tuple(text)) return std::move(*numbers);
  }
  if (is_one_of(text, {"True", "true"})) return int64_t{1};
  if (is_one_of(text, {"False", "false"})) return int64_t{0};
  if (const auto integer = parse_number<int64_t>(text)) return *integer;
  if (const auto real = parse_number<double>(text)) return *real;
  return text;
}

class SymbolReader {
 public:
  explicit SymbolReader(const std::string& path) : path_(path) {}

  Symbol read() {
    try {
      const json root = json::parse(read_file(path_));
      place_ = "the list of nodes: ";
      for (const json& node : root.at("nodes")) read_node(node);
      place_ = "the list of heads: ";
      symbol_.heads = entries(root.at("heads"));
    } catch (const json::exception& error) {
      const std::string_view what = error.what();
      fail(what.substr(what.find(' ') + 1));
    }
    if (symbol_.heads.empty()) fail("it is empty");
    return std::move(symbol_);
  }

 private:
  [[noreturn]] void fail(std::string_view message) const { throw Error(path_, fmt::format("{}{}", place_, message)); }

  std::vector<Symbol::Entry> entries(const json& list) const {
    std::vector<Symbol::Entry> result;
    for (const json& entry : list) {
      if (!entry.at(0).is_number_integer() || !entry.at(1).is_number_integer()) fail("an entry is not two integers");
      const auto node = entry.at(0).get<uint64_t>();
      const auto output = entry.at(1).get<uint64_t>();
      if (node >= symbol_.nodes.size()) fail(fmt::format("node {} does not come before it", entry.at(0).dump()));
      if (output >= (symbol_.nodes[node].is_variable() ? 1 : kMaxOutputs)) {
        fail(fmt::format("node {} has no output {}", node, entry.at(1).dump()));
      }
      result.push_back({static_cast<uint32_t>(node), static_cast<uint32_t>(output)});
    }
    return result;
  }

  void read_node(const json& source) {
    place_ = fmt::format("node {}: ", symbol_.nodes.size());
    Symbol::Node node{source.at("op"), source.at("name"), {}, entries(source.at("inputs"))};
    // The key has had three names.
    for (const char* group : {"attrs", "attr", "param"}) {
      if (!source.contains(group)) continue;
      for (const auto& [key, text] : source.at(group).get_ref<const json::object_t&>()) {
        if (text != "None") node.attributes.push_back({key, parse_literal(text, wants_tuple(node.op, key))});
      }
    }
    // Only training reads the label, which would otherwise be an input of the model.
    if (node.op == "SoftmaxOutput" && node.inputs.size() == 2) node.inputs.pop_back();
    symbol_.nodes.push_back(std::move(node));
  }

  const std::string& path_;
  std::string place_;
  Symbol symbol_;
};

/// The rank that a node demands of one input, given the rank that is demanded of its result.
std::optional<size_t> demanded_rank(const Symbol::Node& node, size_t input, std::optional<size_t> result) {
  const std::string& op = node.op;
  if (op == "RNN") return input == 1 || input == 4 ? 1 : 3;
  if (op == "Concat" || op.starts_with("elemwise_")) return result;
  if (input > 0 || !result) return std::nullopt;
  if (is_one_of(op, {"Embedding", "expand_dims"}) && *result > 0) return *result - 1;
  // A FullyConnected that flattens gives rank 2, and takes any.
  const bool keeps_rank =
      (op == "FullyConnected" && *result != 2) || op.ends_with("_scalar") ||
      is_one_of(op, {"Activation", "BatchNorm", "Dropout", "LayerNorm", "LeakyReLU", "SwapAxis", "SequenceReverse",
                     "_copy", "relu", "sigmoid", "slice_axis", "tanh", "transpose"});
  return keeps_rank ? result : std::nullopt;
}

}  // namespace

Symbol read_symbol(const std::string& path) { return SymbolReader(path).read(); }

std::vector<std::optional<size_t>> demanded_ranks(const Symbol& symbol) {
  std::vector<std::optional<size_t>> ranks(symbol.nodes.size());
  for (size_t index = ranks.size(); index-- > 0;) {
    const Symbol::Node& node = symbol.nodes[index];
    for (size_t input = 0; input < node.inputs.size(); ++input) {
      if (const auto rank = demanded_rank(node, input, ranks[index])) ranks[node.inputs[input].node] = rank;
    }
  }
  return ranks;
}

}  // namespace opgraft::rt::mxnet
