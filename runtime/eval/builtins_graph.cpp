#include <fmt/core.h>

#include <algorithm>

#include "runtime/eval/builtins.hpp"
#include "runtime/eval/data.hpp"
#include "runtime/eval/emit.hpp"
#include "runtime/eval/operands.hpp"
#include "runtime/graph/copy.hpp"
#include "runtime/graph/notes.hpp"
#include "runtime/graph/region.hpp"

namespace opgraft::rt {
namespace {

using Kind = Object::Kind;
using Arguments = Builtin::Arguments;

Object rank(Session& session, Arguments a) {
  const auto shape = shape_of(session.model, a[0]);
  return shape ? Object::integer(std::ssize(*shape)) : Object::unknown();
}

Object shape(Session& session, Arguments a) {
  const auto listed = [&] {
    const auto dims = shape_of(session.model, a[0]);
    return dims ? Object::dims(*dims) : Object::unknown();
  };
  if (!a[0].is(Kind::Value)) return listed();
  const TypeId type = session.model[a[0].value()].type;
  if (type.index >= session.shapes.size()) session.shapes.resize(type.index + 1);
  if (session.shapes[type].is(Kind::Unbound)) session.shapes[type] = listed();
  return session.shapes[type];
}

Object dtype(Session& session, Arguments a) { return Object::dtype(dtype_of(session.model, a[0])); }

Object values(Session& session, Arguments a) { return values_of(session, a[0].single()); }

Object is_const(Session& session, Arguments a) { return Object::boolean(is_constant(session, a[0].single())); }

template <bool (*Test)(DType)>
Object has_dtype(Session& session, Arguments a) {
  const DType dtype = dtype_of(session.model, a[0]);
  return dtype == DType::Unknown ? Object::unknown() : Object::boolean(Test(dtype));
}

/// Of the node that gives the value, or else of the value.
Object name(Session& session, Arguments a) {
  const Model& model = session.model;
  const Object& object = a[0].single();
  if (!object.is(Kind::Value) && !(object.is(Kind::None) && object.absent_from())) expected("a graph value", object);
  const NodeId node = object.is(Kind::Value) ? model[object.value()].producer : object.absent_from();
  if (node && !model[node].name.empty()) return Object::borrowed_string(model[node].name);
  if (object.is(Kind::Value)) return Object::borrowed_string(model[object.value()].name);
  const auto first =
      std::find_if(model.outputs(node).begin(), model.outputs(node).end(), [](ValueId v) { return bool{v}; });
  return Object::borrowed_string(first == model.outputs(node).end() ? "" : model[*first].name);
}

/// Names only what the rule has built: a rule has no side effects.
Object named(Session& session, Arguments a) {
  if (!a[1].is(Kind::String)) expected("a name", a[1]);
  const Object& first = a[0].is(Kind::List) && !a[0].items().empty() ? a[0].items()[0] : a[0];
  if (!first.is(Kind::Value) || first.value().index < site_of(session).first_new_value) return a[0];
  Model& model = session.model;
  const std::string_view text = model.keep(a[1].text());
  if (const NodeId node = model[first.value()].producer) {
    model[node].name = text;
    model[node].name_is_wish = true;
  } else if (model[first.value()].kind == Value::Kind::Constant) {
    model[first.value()].name = text;
    model[first.value()].name_is_wish = true;
  }
  return a[0];
}

/// The note that holds an annotation of a value's own port, or of an input port of the node that gives the value.
std::string annotation_key(const Object& name, const Object* input) {
  if (!name.is(Kind::String)) expected("the name of an annotation", name);
  if (input != nullptr && !input->is_whole()) expected("the position of an input", *input);
  return input == nullptr ? fmt::format("ov.rt.{}", name.text())
                          : fmt::format("ov.input{}.rt.{}", input->integer(), name.text());
}

Object annotation(Session& session, Arguments a) {
  const Model& model = session.model;
  const std::string key = annotation_key(a[1], a.size() > 2 ? &a[2] : nullptr);
  if (!a[0].single().is(Kind::Value)) return Object::none();
  const Value& value = model[a[0].single().value()];
  const NotesId notes = a.size() == 2 ? value.notes : value.producer ? model[value.producer].notes : NotesId{};
  const std::string* text = find_note(model[notes], key);
  return text != nullptr ? Object::borrowed_string(*text) : Object::none();
}

/// Like `named`, this changes only what the rule has built. None for the text leaves the value as it is.
Object annotated(Session& session, Arguments a) {
  Model& model = session.model;
  const std::string key = annotation_key(a[1], a.size() > 3 ? &a[3] : nullptr);
  if (a[2].is_none()) return a[0];
  if (!a[2].is(Kind::String)) expected("the text of an annotation", a[2]);
  const Object& subject = a[0].single();
  if (!subject.is(Kind::Value) || subject.value().index < site_of(session).first_new_value) {
    throw Fault{"only a value that this rule builds can be annotated", "emit its op again: `annotated(Relu(x), ..)`"};
  }
  Value& value = model[subject.value()];
  // An op on constants has been computed, and has no ports left to read with.
  if (a.size() > 3 && !value.producer) return a[0];
  NotesId& notes = a.size() > 3 ? model[value.producer].notes : value.notes;
  notes = model.intern(overlaid(model[notes], {{key, std::string(a[2].text())}}));
  return a[0];
}

Object inlined(Session& session, Arguments a) {
  if (!a[0].is(Kind::Body)) expected("a body", a[0]);
  Model& model = session.model;
  const std::vector<Port> inputs = model[a[0].body()].inputs;
  if (inputs.size() != a.size() - 1)
    throw Fault{fmt::format("this body has {} inputs, not {}", inputs.size(), a.size() - 1)};
  std::vector<ValueId> arguments;
  for (size_t i = 0; i < inputs.size(); ++i) {
    arguments.push_back(materialise(session, a[i + 1], model.type(inputs[i].value).dtype));
    if (!arguments.back()) return Object::unknown();
  }
  const Site& site = site_of(session);
  const uint32_t nodes = model.node_count();
  std::vector<Object> results;
  for (const ValueId value : inline_body(model, a[0].body(), arguments, site.graph, site.before))
    results.push_back(Object::value(value));
  session.spend(kStepsForNode * (model.node_count() - nodes));
  for (NodeId node{nodes}; node.index < model.node_count(); ++node.index) {
    if (model[node].graph == site.graph) check_nesting(model, node);
  }
  return Object::list(std::move(results));
}

/// The model's input of that name, which is added if there is none.
Object input(Session& session, Arguments a) {
  if (!a[0].is(Kind::String)) expected("a name", a[0]);
  if (!a[1].is(Kind::Type) && !a[1].is(Kind::DType)) expected("a type", a[1]);
  Model& model = session.model;
  Site& site = site_of(session);
  if (site.new_inputs == nullptr) throw Fault{"`input` belongs in a rule", "a graph lists its inputs after its name"};
  if (model.function_of(site.graph) != nullptr) return Object::unknown();
  const TypeId type = type_of(model, a[1]);
  std::vector<ValueId> all = *site.new_inputs;
  for (const Port& port : model[Model::kMain].inputs) all.push_back(port.value);
  for (const ValueId value : all) {
    if (value.index >= model.value_count() || model[value].kind != Value::Kind::Input ||
        model[value].name != a[0].text())
      continue;
    if (model.types.merge(model[value].type, type)) return Object::value(value);
    throw Fault{fmt::format("the input '{}' is {}, not {}", a[0].text(), model.types.text(model[value].type),
                            model.types.text(type))};
  }
  const ValueId value = model.add_value(Model::kMain, a[0].text());
  model[value].kind = Value::Kind::Input;
  model[value].type = type;
  site.new_inputs->push_back(value);
  return Object::value(value);
}

Object random(Session& /*session*/, Arguments a) {
  if (!a[0].is_whole()) expected("a seed", a[0]);
  return Object::random(a[0].integer());
}

/// Bare data depends on nothing, and nothing on it.
Object depends_on(Session& session, Arguments a) {
  const Object& value = a[0].single();
  const Object& source = a[1].single();
  return Object::boolean(value.is(Kind::Value) && source.is(Kind::Value) &&
                         depends(session.model, value.value(), source.value()));
}

/// The standard opset that ops are emitted in, or 0.
Object opset(Session& session, Arguments /*a*/) { return Object::integer(session.opset("")); }

/// How many times nodes and outputs read the value.
Object readers(Session& session, Arguments a) {
  if (!a[0].is(Kind::Value)) return Object::integer(1);
  const Model& model = session.model;
  int64_t count = model[a[0].value()].pinned ? 1 : 0;
  for (UseId use = model[a[0].value()].first_use; use; use = model[use].next) {
    count += model[use].user.index < site_of(session).first_new_node ? 1 : 0;
  }
  session.spend(count);
  return Object::integer(count);
}

/// The first result of each node that reads the value, for a rule that looks ahead.
Object consumers(Session& session, Arguments a) {
  std::vector<Object> results;
  const Model& model = session.model;
  for (UseId use = a[0].is(Kind::Value) ? model[a[0].value()].first_use : UseId{}; use; use = model[use].next) {
    const ValueId result = model.output(model[use].user);
    if (result && model[use].user.index < site_of(session).first_new_node) results.push_back(Object::value(result));
  }
  session.spend(results.size());
  return Object::list(std::move(results));
}

/// The inputs of the node that gives the value, in whichever graph that is. Empty if no node gives it.
Object inputs_of(Session& session, Arguments a) {
  const NodeId node = a[0].single().is(Kind::Value) ? session.model[a[0].single().value()].producer : NodeId{};
  std::vector<Object> inputs;
  for (const ValueId input : node ? session.model.inputs(node) : std::vector<ValueId>())
    inputs.push_back(Object::value(input));
  return Object::list(std::move(inputs));
}

/// False for a value that is newer than the last `estimate_ranges`.
Object fits_f16(Session& session, Arguments a) {
  if (!a[0].single().is(Kind::Value)) expected("a graph value", a[0]);
  const size_t index = a[0].single().value().index;
  return Object::boolean(index < session.fits_half.size() && session.fits_half[index]);
}

/// The op that gives the value, or the one that it is a spelling of. None for an input or a stored constant.
Object op_name(Session& session, Arguments a) {
  const NodeId node = a[0].single().is(Kind::Value) ? session.model[a[0].single().value()].producer : NodeId{};
  if (!node) return Object::none();
  if (const View spelled = any_alias_view(session, node)) return Object::borrowed_string(spelled.family().name);
  const lang::OpFamily* family = session.info(node).family;
  return family != nullptr ? Object::borrowed_string(family->name) : Object::unknown();
}

}  // namespace

std::vector<Builtin> graph_builtins() {
  return {
      {{"rank", 1, 1}, rank},
      {{"shape", 1, 1}, shape},
      {{"dtype", 1, 1}, dtype},
      {{"values", 1, 1}, values},
      {{"is_const", 1, 1}, is_const, true},
      {{"is_float", 1, 1}, has_dtype<is_float>},
      {{"is_integer", 1, 1}, has_dtype<is_integer>},
      {{"name", 1, 1}, name},
      {{"named", 2, 2}, named},
      {{"annotation", 2, 3}, annotation},
      {{"annotated", 3, 4}, annotated},
      {{"inline", 1, lang::NativeSignature::kAny}, inlined},
      {{"input", 2, 2}, input},
      {{"random", 1, 1}, random},
      {{"opset", 0, 0}, opset},
      {{"readers", 1, 1}, readers},
      {{"inputs_of", 1, 1}, inputs_of},
      {{"fits_f16", 1, 1}, fits_f16},
      {{"depends", 2, 2}, depends_on},
      {{"consumers", 1, 1}, consumers},
      {{"op_name", 1, 1}, op_name},
  };
}

}  // namespace opgraft::rt
