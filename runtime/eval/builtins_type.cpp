#include <algorithm>

#include "runtime/eval/builtins.hpp"
#include "runtime/eval/data.hpp"
#include "runtime/eval/interpreter.hpp"
#include "runtime/eval/operators.hpp"

namespace opgraft::rt {
namespace {

using Kind = Object::Kind;
using Arguments = Builtin::Arguments;

/// Without the elements, which another value of this type need not share.
Object type(Session& session, Arguments a) {
  Type plain = session.model.types[type_of(session.model, a[0])];
  plain.elements.reset();
  return Object::type(session.model.types.intern(std::move(plain)));
}

Object require(Session& session, Arguments a) {
  const std::optional<bool> holds = truth(session, a[0]);
  if (holds != false) return Object::boolean(true);
  std::string message = a[1].is(Kind::String) ? std::string(a[1].text()) : to_text(session.model, a[1]);
  if (session.site != nullptr) throw Fault{std::move(message)};
  throw Contradiction{std::move(message)};
}

/// Outside a type rule, shapes that do not broadcast give unknown.
Object broadcast(Session& session, Arguments a) {
  std::vector<Dim> result;
  for (const Object& shape : a) {
    if (!shape.is(Kind::List)) expected("a shape", shape);
    const size_t rank = shape.items().size();
    if (rank > result.size()) result.insert(result.begin(), rank - result.size(), 1);
    for (size_t i = 0; i < rank; ++i) {
      Dim& dim = result[result.size() - rank + i];
      const std::optional<Dim> both = session.model.types.dims.broadcast(dim, dim_of(session, shape.items()[i]));
      if (!both && session.site != nullptr) return Object::unknown();
      if (!both) throw Contradiction{"their shapes do not broadcast"};
      dim = *both;
    }
  }
  return Object::dims(result);
}

/// The type with these elements, if it is that of a small integer or bool tensor.
Object holding(Session& session, Arguments a) {
  if (a[0].is_unknown() || !a[1].is(Kind::List) || std::ssize(a[1].items()) > kMaxTypeElements) return a[0];
  Model& model = session.model;
  Type held = model.types[type_of(model, a[0])];
  const std::span<const Object> items = a[1].items();
  if (!held.shape || (!is_integer(held.dtype) && held.dtype != DType::Bool)) return a[0];
  Dim count = 1;
  for (const Dim dim : *held.shape) count = model.types.dims.multiply(count, dim);
  const auto is_element = [](const Object& item) { return item.is_whole() || item.is(Kind::Dim); };
  if (count != Dim(std::ssize(items)) || (!items.empty() && std::none_of(items.begin(), items.end(), is_element)))
    return a[0];
  held.elements.emplace();
  for (const Object& item : items)
    held.elements->push_back(is_element(item) ? item.dim() : model.types.dims.fresh_signed());
  return Object::type(model.types.intern(std::move(held)));
}

Object output_count(Session& session, Arguments /*a*/) {
  const uint32_t count = session.subject ? session.model[session.subject].output_count : 0;
  return count == 0 ? Object::unknown() : Object::integer(count);
}

template <Type::Kind Container>
Object container(Session& session, Arguments a) {
  const DType keys = a.size() > 1 ? dtype_of(session.model, a[0]) : DType::Unknown;
  return Object::type(
      session.model.types.intern({.kind = Container, .dtype = keys, .item = type(session, a.last(1)).type()}));
}

Object sparse(Session& session, Arguments a) {
  Type dense = session.model.types[type(session, a).type()];
  dense.kind = Type::Kind::Sparse;
  return Object::type(session.model.types.intern(std::move(dense)));
}

Object item(Session& session, Arguments a) {
  const TypeId held = session.model.types[type_of(session.model, a[0])].item;
  return held ? Object::type(held) : Object::unknown();
}

}  // namespace

std::vector<Builtin> type_builtins() {
  return {
      {{"type", 1, 1}, type},
      {{"require", 2, 2}, require, true},
      {{"broadcast", 0, lang::NativeSignature::kAny}, broadcast},
      {{"holding", 2, 2}, holding, true},
      {{"output_count", 0, 0}, output_count},
      {{"sequence", 1, 1}, container<Type::Kind::Sequence>, true},
      {{"optional", 1, 1}, container<Type::Kind::Optional>, true},
      {{"map", 2, 2}, container<Type::Kind::Map>, true},
      {{"sparse", 1, 1}, sparse},
      {{"item", 1, 1}, item},
  };
}

}  // namespace opgraft::rt
