#include "runtime/rewrite/commit.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "runtime/eval/emit.hpp"
#include "runtime/eval/infer.hpp"
#include "runtime/graph/notes.hpp"

namespace opgraft::rt {
namespace {

/// Whether something outside the graph's nodes knows the value by its name.
bool must_keep_name(const Model& model, ValueId value) { return model[value].pinned || model.is_output(value); }

/// Whether `fresh` can give up its name, to take that of a value in `graph`.
bool can_be_renamed(const Model& model, ValueId fresh, GraphId graph) {
  return model[fresh].kind == Value::Kind::Result && model[fresh].graph == graph && !must_keep_name(model, fresh);
}

bool is_identity_of(const Model& model, ValueId value, ValueId source) {
  const NodeId node = model[value].producer;
  return node && model.op(node).name == "Identity" && model.op(node).domain.empty() && model.input(node, 0) == source;
}

/// A rule that lowers a spelling gets that spelling back where the model's opset lacks the op itself.
bool is_copy_of_spelling(Session& session, ValueId fresh, ValueId old) {
  const Model& model = session.model;
  const NodeId copy = model[fresh].producer;
  const NodeId node = model[old].producer;
  return copy && model[copy].op == model[node].op && !session.info(node).aliases.empty() &&
         model[copy].attributes == model[node].attributes && model[copy].name.empty() && !model[copy].notes &&
         !model[fresh].notes && model[copy].output_count == 1 && model.inputs(copy) == model.inputs(node);
}

std::optional<size_t> find_output(const Model& model, std::string_view name) {
  const std::vector<Port>& ports = model[Model::kMain].outputs;
  const auto found =
      std::find_if(ports.begin(), ports.end(), [&](const Port& port) { return model[port.value].name == name; });
  return found == ports.end() ? std::nullopt : std::optional<size_t>(found - ports.begin());
}

bool is_in_place(const Model& model, const Rewrite::Output& output) {
  const std::optional<size_t> index = find_output(model, output.name);
  if (!index) return !output.value;
  const ValueId present = model[Model::kMain].outputs[*index].value;
  return present == output.value || is_identity_of(model, present, output.value);
}

bool emits(const Match& match) {
  return match.rule == nullptr ||
         std::any_of(match.rule->statements.begin(), match.rule->statements.end(),
                     [](const lang::Statement& s) { return s.kind == lang::Statement::Kind::Emit; });
}

/// A name for something new that serves `base`. A wish is not lengthened, so names stay short however often rules fire.
std::string_view derived_name(Model& model, std::string_view base, bool is_wish, std::string_view role) {
  return is_wish || base.empty() ? base : model.keep(fmt::format("{}/{}", base, role));
}

}  // namespace

bool changes_anything(Session& session, const Match& match, const Rewrite& rewrite) {
  const Model& model = session.model;
  const auto changes = [&](const Rewrite::Replacement& r) {
    return r.fresh != r.old && !is_copy_of_spelling(session, r.fresh, r.old) &&
           !(is_identity_of(model, r.old, r.fresh) && must_keep_name(model, r.old) &&
             !can_be_renamed(model, r.fresh, model[r.old].graph));
  };
  return (rewrite.replacements.empty() && emits(match)) ||
         std::any_of(rewrite.replacements.begin(), rewrite.replacements.end(), changes) ||
         !std::all_of(rewrite.outputs.begin(), rewrite.outputs.end(),
                      [&](const Rewrite::Output& o) { return is_in_place(model, o); });
}

void Committer::commit(const Match& match, Rewrite& rewrite) {
  const Node first_root = model_[match.roots[0].node];
  const Value first_value = rewrite.replacements.empty() ? Value{} : model_[rewrite.replacements[0].old];
  change_interface(match, rewrite);
  for (Rewrite::Replacement& each : rewrite.replacements) {
    const auto [old, fresh] = each;
    if (old == fresh) continue;
    const ValueId result = replace(match, old, fresh);
    for (Rewrite::Replacement& other : rewrite.replacements) {
      if (other.fresh == old || other.fresh == fresh)
        other.fresh = model_[fresh].kind == Value::Kind::Dead || other.fresh == old ? result : fresh;
    }
    each.fresh = result;
  }
  // The new values go first, so that what was built and not used does not keep a root alive.
  for (ValueId value{match.mark.values}; value.index < model_.value_count(); ++value.index) {
    const NodeId producer = model_[value].producer;
    if (model_[value].graph == first_root.graph && (!producer || model_[producer].alive)) released_.push_back(value);
  }
  for (const Rewrite::Replacement& each : rewrite.replacements) released_.push_back(each.fresh);
  model_.remove_unread(released_);
  for (const Match::Root& root : match.roots) {
    const std::span<const ValueId> outputs = model_.outputs(root.node);
    const bool is_needed =
        std::any_of(outputs.begin(), outputs.end(), [&](ValueId v) { return v && model_.is_read(v); });
    if (model_[root.node].alive && !is_needed && emits(match)) model_.remove_node(root.node, released_);
    // A root that stays may have handed its name on.
    if (is_needed && !rewrite.replacements.empty()) model_[root.node].name_is_wish = !model_[root.node].name.empty();
  }
  model_.remove_unread(released_);
  finish_new_nodes(match, first_root, first_value);
}

ValueId Committer::add_identity(ValueId source, GraphId graph, NodeId before) {
  const ValueId copy = model_.add_value(graph);
  model_[copy].type = model_[source].type;
  model_.add_node(graph, model_.intern(Op{.name = "Identity"}), {&source, 1}, {&copy, 1}, Model::kNoAttributes, before);
  return copy;
}

ValueId Committer::replace(const Match& match, ValueId old, ValueId fresh) {
  const NodeId root = model_[old].producer;
  const GraphId graph = model_[old].graph;
  const bool is_new =
      fresh.index >= match.mark.values && model_[fresh].kind != Value::Kind::Input && !must_keep_name(model_, fresh);
  if (!is_new && !must_keep_name(model_, old)) {
    model_.replace_uses(old, fresh);
    return fresh;
  }
  if (!is_new && !can_be_renamed(model_, fresh, graph)) fresh = add_identity(fresh, graph, root);
  if (const NodeId heir = model_[fresh].producer; heir && heir.index >= match.mark.nodes) hand_on_name(root, heir);
  const TypeId was = model_[old].type;
  const TypeId type = model_[fresh].type;
  if (model_[fresh].notes && is_new)
    model_[old].notes = model_.intern(overlaid(model_[model_[old].notes], model_[model_[fresh].notes]));
  model_.redefine(old, fresh);
  if (model_[old].stored) touch_readers(model_, old);
  retype(model_, old, model_[old].stored || was == type ? type : model_.types.merge(was, type).value_or(type));
  return old;
}

void Committer::hand_on_name(NodeId root, NodeId heir) {
  Node& from = model_[root];
  Node& to = model_[heir];
  to.notes = to.notes ? model_.intern(overlaid(model_[from.notes], model_[to.notes])) : from.notes;
  if (!to.name.empty()) return;
  to.name = from.name;
  // Only the first heir of a root with several outputs has the name for certain.
  to.name_is_wish = std::exchange(from.name_is_wish, !from.name.empty());
}

void Committer::finish_new_nodes(const Match& match, const Node& root, const Value& first) {
  for (NodeId node{match.mark.nodes}; node.index < model_.node_count(); ++node.index) {
    if (!model_[node].alive || model_[node].op == Model::kSink) continue;
    trim_outputs(session_, node);
    import_domain(session_, node);
    const std::string& op = model_.op(node).name;
    if (model_[node].name.empty() && !root.name.empty()) {
      model_[node].name = derived_name(model_, root.name, root.name_is_wish, op);
      model_[node].name_is_wish = true;
    }
    const auto wish = [&](ValueId value, std::string_view role) {
      if (!value || value.index < match.mark.values || !model_[value].name.empty()) return;
      model_[value].name = derived_name(model_, first.name, first.name_is_wish, role);
      model_[value].name_is_wish = true;
    };
    for (const ValueId output : model_.outputs(node)) wish(output, op);
    const lang::OpVersion* version = session_.info(node).version;
    for (uint32_t i = 0; i < model_[node].input_count; ++i) {
      const bool is_declared = version != nullptr && i < version->item->inputs.size();
      wish(model_.input(node, i), is_declared ? version->item->inputs[i].name.text : "input");
    }
  }
}

void Committer::change_interface(const Match& match, const Rewrite& rewrite) {
  for (const ValueId input : rewrite.new_inputs) {
    const auto is_emitted = [&](const Rewrite::Replacement& r) { return r.fresh == input; };
    const auto is_output = [&](const Rewrite::Output& o) { return o.value == input; };
    if (!model_.is_read(input) && std::none_of(rewrite.replacements.begin(), rewrite.replacements.end(), is_emitted) &&
        std::none_of(rewrite.outputs.begin(), rewrite.outputs.end(), is_output)) {
      model_[input].kind = Value::Kind::Dead;
      continue;
    }
    claim_name(input, model_[input].name);
    model_[Model::kMain].inputs.push_back({input, model_[input].type});
  }
  for (const Rewrite::Output& output : rewrite.outputs) {
    if (!is_in_place(model_, output)) set_output(match, rewrite, output);
  }
}

void Committer::set_output(const Match& match, const Rewrite& rewrite, const Rewrite::Output& output) {
  const std::optional<size_t> index = find_output(model_, output.name);
  const NodeId sink = model_[Model::kMain].sink;
  if (index) released_.push_back(model_.input(sink, *index));
  if (!output.value) {
    if (index) model_.remove_output(Model::kMain, *index);
    return;
  }
  ValueId value = output.value;
  const bool is_emitted = std::any_of(rewrite.replacements.begin(), rewrite.replacements.end(),
                                      [&](const auto& r) { return r.fresh == value; });
  const bool is_new = value.index >= match.mark.values && !is_emitted && model_[value].kind != Value::Kind::Input &&
                      !must_keep_name(model_, value);
  if (!is_new && (is_emitted || model_[value].name != output.name)) value = add_identity(value, Model::kMain, {});
  if (index) {
    model_.set_input(sink, *index, value);
    model_[Model::kMain].outputs[*index].type = model_[value].type;
  } else {
    model_.add_output(Model::kMain, {value, model_[value].type});
  }
  claim_name(value, model_.keep(output.name));
}

/// An inner value that has the name gives way.
void Committer::claim_name(ValueId value, std::string_view name) {
  if (names_.empty()) {
    for (ValueId each{0}; each.index < model_.value_count(); ++each.index) {
      const Value& row = model_[each];
      if (row.kind != Value::Kind::Dead && row.graph == Model::kMain && !row.name_is_wish)
        names_.try_emplace(row.name, each);
    }
  }
  const ValueId holder = std::exchange(names_[name], value);
  if (holder && holder != value && model_[holder].kind != Value::Kind::Dead && model_[holder].name == name) {
    if (model_[holder].kind == Value::Kind::Input || must_keep_name(model_, holder)) {
      throw Error(model_.path,
                  fmt::format("a rule adds an input or output called '{}', but the model has one of that name", name));
    }
    model_[holder].name_is_wish = true;
  }
  model_[value].name = name;
  model_[value].name_is_wish = false;
}

}  // namespace opgraft::rt
