#include "runtime/formats/foreign_ops.hpp"

#include <fmt/core.h>

#include <set>

#include "opgraft/error.hpp"

namespace opgraft::rt {
namespace {

std::string_view advice_for(std::string_view domain) {
  if (domain == "kaldi") return "`-r std/kaldi/streaming` and `-r std/kaldi/offline` lower them to ONNX";
  if (domain == "mx") return "`-r std/mxnet/to_onnx` lowers them to ONNX";
  if (domain == "ov") return "`-r std/ov/to_onnx` lowers them to ONNX";
  return {};
}

}  // namespace

bool is_format_domain(std::string_view domain) { return !advice_for(domain).empty(); }

void refuse_foreign_ops(const Model& model, std::string_view format, const std::function<bool(const Op&)>& is_foreign) {
  std::vector<bool> used(model.op_count());
  for (NodeId node{0}; node.index < model.node_count(); ++node.index) {
    if (model[node].alive && model[node].op != Model::kSink) used[model[node].op.index] = true;
  }
  std::set<std::string> names;
  std::string_view advice = "no rule set lowers them; save the model as .onnx, which OpenVINO reads and converts";
  for (OpId op{0}; op.index < model.op_count(); ++op.index) {
    if (!used[op.index] || !is_foreign(model[op])) continue;
    names.insert(model[op].full_name());
    if (is_format_domain(model[op].domain)) advice = advice_for(model[op].domain);
  }
  if (names.empty()) return;
  std::string list;
  for (const std::string& name : names) list += (list.empty() ? "" : ", ") + name;
  throw Error(model.path, fmt::format("cannot save as {}, which lacks these ops: {}", format, list),
              std::string(advice));
}

}  // namespace opgraft::rt
