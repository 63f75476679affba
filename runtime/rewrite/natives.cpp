#include "runtime/rewrite/natives.hpp"

#include "runtime/eval/builtins.hpp"
#include "runtime/eval/cleanup.hpp"
#include "runtime/eval/fold.hpp"
#include "runtime/eval/infer.hpp"
#include "runtime/eval/ranges.hpp"
#include "runtime/rewrite/kaldi/passes.hpp"
#include "runtime/rewrite/lowering.hpp"
#include "runtime/rewrite/spellings.hpp"

namespace opgraft::rt {
namespace {

/// Names the first such node, since those after it may only be waiting for its type. If there is none, the import of
/// OpenVINO's domain goes, so that later rules do not emit its spellings.
size_t require_standard_ops(Session& session) {
  Model& model = session.model;
  for (const NodeId node : infer_all(session)) {
    if (model.op(node).domain.empty()) continue;
    throw Error(model.path, model.describe(node) + " has no conversion to standard ONNX ops",
                "apply a rule of your own for it first");
  }
  std::erase_if(model.opsets, [](const Opset& opset) { return has_versioned_nodes(opset.domain); });
  session.forget_ops();
  return 0;
}

}  // namespace

const Natives& standard_natives() {
  static const Natives natives = [] {
    Natives all;
    for (const auto table : {data_builtins, graph_builtins, type_builtins}) {
      for (Builtin& builtin : table()) all.functions.push_back(std::move(builtin));
    }
    all.passes.push_back({"fold", "Computes every value that is constant, within the growth budget.",
                          [](Session& session) { return fold_constants(session, lower_compound_ops); }});
    all.passes.push_back({"dce", "Removes what no output needs.", remove_dead_code});
    all.passes.push_back({"cse", "Merges equal constants, repeated nodes and shapes that agree.", merge_duplicates});
    all.passes.push_back({"estimate_ranges", "Estimates how large each value gets, for `fits_f16`.", estimate_ranges});
    all.passes.push_back(
        {"require_standard_ops", "Stops the run at an op that is not standard ONNX.", require_standard_ops});
    all.passes.push_back(
        {"respell_as_onnx", "Replaces each op that is a spelling of an ONNX op by that op.", respell_as_onnx});
    for (Pass& pass : kaldi::passes()) all.passes.push_back(std::move(pass));
    return all;
  }();
  return natives;
}

void declare_natives(const Natives& natives, lang::Request& request) {
  for (const Builtin& builtin : natives.functions) request.functions.push_back(builtin.signature);
  for (const Pass& pass : natives.passes) request.passes.push_back(pass.name);
}

std::unique_ptr<const lang::Program> compile_library(lang::Request request) {
  declare_natives(standard_natives(), request);
  return lang::compile(request);
}

}  // namespace opgraft::rt
