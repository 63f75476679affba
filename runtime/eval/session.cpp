#include "runtime/eval/session.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "runtime/graph/order.hpp"

namespace opgraft::rt {

Session::Session(const lang::Program& program, const Natives& natives, Model& model)
    : program(program), natives(natives), model(model), cast_(program.ops.find("Cast")) {}

Session::~Session() = default;

int Session::opset(std::string_view domain) const {
  if (const int version = model.opset(domain)) return version;
  for (const Function& function : model.functions) {
    for (const Opset& imported : function.opsets) {
      if (imported.domain == domain) return imported.version;
    }
  }
  return 0;
}

const OpInfo& Session::resolve(OpId op) {
  infos_.resize(model.op_count());
  OpInfo& info = infos_[op];
  info.resolved = true;
  const Op& named = model[op];
  int version = named.version != 0 ? named.version : opset(named.domain);
  // A rule has just emitted the first op of this domain, which is imported when the rule applies.
  if (version == 0 && !named.domain.empty()) {
    if (const lang::OpFamily* family = program.ops.find(named.full_name()))
      version = family->newest().item->opsets.first;
  }
  if (op == Model::kSink || !named.overload.empty()) return info;
  for (const lang::OpVersion* each : program.ops.versions_of(named.domain, named.name, version)) {
    if (info.version == nullptr) info.version = each;
    if (each->alias == nullptr) continue;
    info.aliases.push_back(each->alias);
    info.traits |= each->alias->target->traits;
  }
  if (info.version == nullptr) return info;
  info.family = info.version->family;
  info.traits |= info.family->traits;
  return info;
}

void Session::forget_ops() {
  infos_.resize(0);
  type_memo.reset();
}

std::vector<NodeId> Session::sorted_nodes() {
  return Sorter(model, [this](NodeId node) { return has(node, lang::Trait::Delay); }).all_sorted_nodes();
}

void Session::run_out_of_steps() {
  steps_ = 0;
  throw Fault{fmt::format("this takes more than {} steps", kMaxSteps)};
}

}  // namespace opgraft::rt
