#include "opgraft/summary.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "runtime/graph/region.hpp"
#include "runtime/support/utf8.hpp"
#include "runtime/tensor/text.hpp"

namespace opgraft {
namespace {

constexpr size_t kLargestWeightsShown = 5;

using Row = std::pair<std::string, std::string>;

/// A heading, and under it two aligned columns.
std::string section(std::string_view heading, const std::vector<Row>& rows) {
  // One long name does not push all the other rows out.
  constexpr size_t kWidestColumn = 48;
  size_t width = 0;
  for (const Row& row : rows) width = std::max(width, std::min(count_characters(row.first), kWidestColumn));
  std::string text = fmt::format("{}\n", heading);
  for (const auto& [left, right] : rows)
    text += fmt::format("  {:<{}}  {}\n", printable(left), width, printable(right));
  return text;
}

std::string size_text(uint64_t bytes) {
  if (bytes < 1000) return fmt::format("{} B", bytes);
  double size = static_cast<double>(bytes) / 1000;
  std::string_view prefixes = "kMGTPE";
  for (; size >= 999.95; size /= 1000) prefixes.remove_prefix(1);
  return fmt::format("{:.1f} {}B", size, prefixes[0]);
}

std::string opsets(const rt::Model& model) {
  std::vector<Row> rows;
  rows.reserve(model.opsets.size());
  for (const rt::Opset& opset : model.opsets) {
    rows.emplace_back(opset.domain.empty() ? "ai.onnx" : opset.domain, std::to_string(opset.version));
  }
  return section("opsets", rows);
}

std::string ports(const rt::Model& model, std::string_view heading, const std::vector<rt::Port>& list) {
  std::vector<Row> rows;
  for (const rt::Port& port : list) {
    const rt::Value& value = model[port.value];
    const bool has_default = value.kind == rt::Value::Kind::Input && value.stored;
    rows.emplace_back(value.name, model.types.text(port.type) + (has_default ? ", with a default" : ""));
  }
  return section(heading, rows);
}

std::string ops(const Model& model) {
  const std::map<std::string, size_t> by_name = model.op_counts();
  std::vector<std::pair<std::string, size_t>> counts(by_name.begin(), by_name.end());
  std::stable_sort(counts.begin(), counts.end(), [](const auto& a, const auto& b) { return a.second > b.second; });
  std::vector<Row> rows;
  size_t total = 0;
  for (const auto& [op, count] : counts) {
    rows.emplace_back(op, std::to_string(count));
    total += count;
  }
  return section(fmt::format("ops: {}", total), rows);
}

std::string weights(const rt::Model& model) {
  struct Total {
    uint64_t tensors = 0, elements = 0, bytes = 0;
  };
  std::map<DType, Total> totals;
  std::vector<rt::ValueId> values;
  const auto tensor_of = [&](rt::ValueId value) -> const rt::Tensor& { return model[model[value].stored].tensor; };
  uint64_t bytes = 0;
  for (rt::ValueId value{0}; value.index < model.value_count(); ++value.index) {
    if (!model[value].stored || model[value].kind == rt::Value::Kind::Dead) continue;
    const rt::Tensor& tensor = tensor_of(value);
    Total& total = totals[tensor.dtype()];
    total = {total.tensors + 1, total.elements + tensor.count(), total.bytes + tensor.byte_size()};
    bytes += tensor.byte_size();
    values.push_back(value);
  }
  std::vector<Row> by_type;
  by_type.reserve(totals.size());
  for (const auto& [dtype, total] : totals) {
    by_type.emplace_back(info(dtype).name, fmt::format("{}; tensors: {}, elements: {}", size_text(total.bytes),
                                                       total.tensors, total.elements));
  }
  std::stable_sort(values.begin(), values.end(),
                   [&](rt::ValueId a, rt::ValueId b) { return tensor_of(a).byte_size() > tensor_of(b).byte_size(); });
  values.resize(std::min(values.size(), kLargestWeightsShown));
  std::vector<Row> largest;
  for (const rt::ValueId value : values) {
    const rt::Tensor& tensor = tensor_of(value);
    largest.emplace_back(model[value].name, fmt::format("{}, {}", rt::type_text(tensor.dtype(), tensor.shape()),
                                                        size_text(tensor.byte_size())));
  }
  return section("weights: " + size_text(bytes), by_type) +
         (largest.empty() ? "" : section("largest weights", largest));
}

std::string connections(const rt::Model& model) {
  const rt::Graph& graph = model[rt::Model::kMain];
  const rt::ConnectionPattern pattern = rt::connection_pattern(model, rt::Model::kMain);
  std::vector<Row> rows;
  for (size_t input = 0; input < graph.inputs.size(); ++input) {
    std::string marks;
    for (const bool reaches : pattern[input]) marks += reaches ? 'x' : '.';
    rows.emplace_back(model[graph.inputs[input].value].name, marks);
  }
  return section("connections: a column for each output, with x where the input reaches it", rows);
}

}  // namespace

std::string summary(const Model& model) {
  const rt::Model& graph = model.internal();
  return opsets(graph) + ports(graph, "inputs", graph[rt::Model::kMain].inputs) +
         ports(graph, "outputs", graph[rt::Model::kMain].outputs) + ops(model) + weights(graph) + connections(graph);
}

}  // namespace opgraft
