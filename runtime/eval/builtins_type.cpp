#include <algorithm>
#include <map>

#include "runtime/eval/builtins.hpp"
#include "runtime/eval/data.hpp"
#include "runtime/eval/interpreter.hpp"
#include "runtime/eval/operators.hpp"
#include "runtime/graph/type_edit.hpp"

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

/// Whether a cast to `dtype` leaves the element as it is. Sizes are taken to fit in 32 bits, as the many models that
/// cast shapes to i32 take them to.
bool fits(DimPool& dims, DType dtype, Dim element) {
  if (dtype == DType::I64) return true;
  const bool is_signed = info(dtype).kind == DTypeInfo::Kind::Signed;
  const int bits = dtype == DType::Bool ? 1 : std::min(info(dtype).bits - (is_signed ? 1 : 0), 63);
  const auto highest = static_cast<int64_t>((uint64_t{1} << static_cast<unsigned>(bits)) - 1);
  const int64_t lowest = is_signed ? -highest - 1 : 0;
  // The least and the greatest i64 mean "to the end" in a Slice, and are no sizes.
  const bool is_size =
      !element.is_constant() && dims.less(INT64_MIN / 2, element) == true && dims.less(element, INT64_MAX / 2) == true;
  if (is_size && bits >= 31 && is_signed) return true;
  return dims.less(element, lowest) == false && ((is_size && bits >= 31) || dims.less(highest, element) == false);
}

/// The type with these elements, if it is that of a small integer or bool tensor.
Object holding(Session& session, Arguments a) {
  if (a[0].is_unknown() || !a[1].is(Kind::List) || std::ssize(a[1].items()) > kMaxTypeElements) return a[0];
  Model& model = session.model;
  DimPool& dims = model.types.dims;
  Type held = model.types[type_of(model, a[0])];
  const std::span<const Object> items = a[1].items();
  if (!held.shape || (!is_integer(held.dtype) && held.dtype != DType::Bool)) return a[0];
  Dim count = 1;
  for (const Dim dim : *held.shape) {
    if (!dim.is_constant()) return a[0];
    count = dims.multiply(count, dim);
  }
  const auto is_element = [&](const Object& item) {
    return (item.is_whole() || item.is(Kind::Dim)) && fits(dims, held.dtype, item.dim());
  };
  if (count != Dim(std::ssize(items)) || (!items.empty() && std::none_of(items.begin(), items.end(), is_element)))
    return a[0];
  held.elements.emplace();
  for (const Object& item : items) held.elements->push_back(is_element(item) ? item.dim() : dims.fresh_signed());
  return Object::type(model.types.intern(std::move(held)));
}

/// The labels of one term of an Einsum. The `spare` axes that its `...` stands for are numbered -1 from the last.
std::vector<int> einsum_labels(std::string_view term, int spare) {
  std::vector<int> labels;
  for (size_t i = 0; i < term.size(); ++i) {
    if (!term.substr(i).starts_with("...")) {
      labels.push_back(static_cast<unsigned char>(term[i]));
      continue;
    }
    for (int label = -spare; label < 0; ++label) labels.push_back(label);
    i += 2;
  }
  return labels;
}

/// The shape of an Einsum, from its equation and its inputs' shapes. Unknown if those shapes' ranks are.
Object einsum(Session& session, Arguments a) {
  if (!a[0].is(Kind::String)) return Object::unknown();
  std::string equation(a[0].text());
  std::erase(equation, ' ');
  const size_t arrow = equation.find("->");
  std::string_view terms = std::string_view(equation).substr(0, arrow);
  if (std::count(terms.begin(), terms.end(), ',') + 2 != std::ssize(a)) {
    throw Fault{"the equation does not have one term for each input"};
  }
  std::map<int, std::vector<Object>> sizes;
  for (const Object& shape : a.subspan(1)) {
    if (!shape.is(Kind::List)) expected("a shape", shape);
    const std::string_view term = terms.substr(0, terms.find(','));
    terms.remove_prefix(std::min(terms.size(), term.size() + 1));
    const auto labels =
        einsum_labels(term, static_cast<int>(std::ssize(shape.items()) - std::ssize(einsum_labels(term, 0))));
    if (labels.size() != shape.items().size()) throw Fault{"a term of the equation does not match its input's rank"};
    for (size_t i = 0; i < labels.size(); ++i) sizes[labels[i]].push_back(Object::list({shape.items()[i]}));
  }
  std::vector<int> kept;
  for (const auto& [label, uses] : sizes) {
    if (label < 0 || uses.size() == 1) kept.push_back(label);
  }
  if (arrow != std::string::npos) {
    kept = einsum_labels(std::string_view(equation).substr(arrow + 2),
                         sizes.empty() ? 0 : -std::min(sizes.begin()->first, 0));
  }
  std::map<int, Object> dims;
  for (const auto& [label, uses] : sizes) dims[label] = index(session, broadcast(session, uses), Object::integer(0));
  std::vector<Object> result;
  for (const int label : kept) {
    if (!dims.contains(label)) throw Fault{"the result of the equation has a label that no input has"};
    result.push_back(dims[label]);
  }
  return Object::list(std::move(result));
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

/// What a sequence, an optional or a map holds.
Object item(Session& session, Arguments a) {
  TypePool& types = session.model.types;
  const Type& whole = types[type_of(session.model, a[0])];
  if (!whole.item) return Object::unknown();
  // A size that is not known may differ from item to item.
  return Object::type(whole.kind == Type::Kind::Optional ? whole.item : refreshed(types, whole.item));
}

Object is_optional(Session& session, Arguments a) {
  const Type::Kind kind = session.model.types[type_of(session.model, a[0])].kind;
  return kind == Type::Kind::Unknown ? Object::unknown() : Object::boolean(kind == Type::Kind::Optional);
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
      {{"is_optional", 1, 1}, is_optional},
      {{"einsum", 2, lang::NativeSignature::kAny}, einsum},
  };
}

}  // namespace opgraft::rt
