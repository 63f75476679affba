#include "runtime/eval/data.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "runtime/eval/operands.hpp"
#include "runtime/graph/copy.hpp"
#include "runtime/support/utf8.hpp"

namespace opgraft::rt {
namespace {

using Kind = Object::Kind;
using lang::OperandKind;

template <typename Item, typename Make>
Object list_of(const std::vector<Item>& items, Make make) {
  std::vector<Object> objects;
  objects.reserve(items.size());
  for (const Item& item : items) objects.push_back(make(item));
  return Object::list(std::move(objects));
}

Object elements_of(Session& session, const Tensor& tensor) {
  if (static_cast<uint64_t>(tensor.count()) >= kMaxListSize) return Object::unknown();
  session.spend(tensor.count());
  const DType dtype = tensor.dtype();
  if (dtype == DType::String) return list_of(tensor.strings(), Object::string);
  if (dtype == DType::Bool) return list_of(tensor.integers(), [](int64_t n) { return Object::boolean(n != 0); });
  if (is_integer(dtype)) return list_of(tensor.integers(), [](int64_t n) { return Object::integer(n); });
  if (is_float(dtype)) return list_of(tensor.reals(), [&](double x) { return Object::real(x, dtype); });
  return Object::unknown();
}

Object nest(std::span<const Object> flat, std::span<const Dim> shape) {
  if (shape.empty()) return flat[0];
  const auto count = static_cast<size_t>(shape[0].constant());
  std::vector<Object> rows(count);
  for (size_t i = 0; i < count; ++i)
    rows[i] = nest(flat.subspan(i * (flat.size() / count), flat.size() / count), shape.subspan(1));
  return Object::list(std::move(rows));
}

void flatten(const Object& object, std::vector<Object>& flat) {
  if (!object.is(Kind::List)) return flat.push_back(object);
  for (const Object& item : object.items()) flatten(item, flat);
}

/// As `flatten`, with constants opened, checking that the lists have this shape.
void flatten_exactly(Session& session, const Object& object, std::span<const int64_t> shape,
                     std::vector<Object>& flat) {
  if (object.is(Kind::Value) || object.is(Kind::Tensor))
    return flatten_exactly(session, data_of(session, object), shape, flat);
  if (object.is_unknown() || (shape.empty() && !object.is(Kind::List))) return flat.push_back(object);
  if (shape.empty() || !object.is(Kind::List) || std::ssize(object.items()) != shape[0]) {
    throw Fault{"the rows of a tensor must all have the same length"};
  }
  for (const Object& item : object.items()) flatten_exactly(session, item, shape.subspan(1), flat);
}

std::optional<int64_t> whole(const Object& number) {
  if (!number.is(Kind::Float)) return number.integer();
  const double real = number.real();
  return real == std::floor(real) && std::abs(real) < 0x1p63 ? std::optional(static_cast<int64_t>(real)) : std::nullopt;
}

std::optional<Tensor> number_tensor(DType dtype, Shape shape, const std::vector<Object>& flat) {
  for (const Object& item : flat) {
    if (!item.is_number()) expected("a number", item);
  }
  if (is_float(dtype)) {
    std::vector<double> reals(flat.size());
    for (size_t i = 0; i < flat.size(); ++i) {
      reals[i] = flat[i].real();
      if (std::isfinite(reals[i]) && !std::isfinite(round_to(dtype, reals[i]))) return std::nullopt;
    }
    return Tensor::from_reals(dtype, std::move(shape), reals);
  }
  if (!is_integer(dtype) && dtype != DType::Bool) return std::nullopt;
  std::vector<int64_t> integers(flat.size());
  for (size_t i = 0; i < flat.size(); ++i) {
    const std::optional<int64_t> integer = whole(flat[i]);
    if (!integer) return std::nullopt;
    integers[i] = *integer;
  }
  Tensor tensor = Tensor::from_integers(dtype, std::move(shape), integers);
  return tensor.integers() == integers ? std::optional(std::move(tensor)) : std::nullopt;
}

OperandKind natural_kind(const Object& object) {
  const bool is_list = object.is(Kind::List);
  const auto has = [&](Kind kind) {
    return is_list
               ? std::any_of(object.items().begin(), object.items().end(), [&](const Object& o) { return o.is(kind); })
               : object.is(kind);
  };
  if (has(Kind::Float)) return is_list ? OperandKind::Floats : OperandKind::Float;
  if (has(Kind::String)) return is_list ? OperandKind::Strings : OperandKind::String;
  if (has(Kind::Tensor) || has(Kind::Value)) return is_list ? OperandKind::Tensors : OperandKind::Tensor;
  if (has(Kind::Body)) return is_list ? OperandKind::Graphs : OperandKind::Graph;
  if (object.is(Kind::Type)) return OperandKind::Type;
  return is_list ? OperandKind::Ints : OperandKind::Int;
}

int64_t integer_item(Session& /*session*/, const Object& item) {
  const auto integer = item.is_number() || item.is(Kind::DType) ? whole(item) : std::nullopt;
  if (!integer) expected("an int", item);
  return *integer;
}

double real_item(Session& /*session*/, const Object& item) {
  if (!item.is_number()) expected("a number", item);
  return round_to(DType::F32, item.real());
}

std::string string_item(Session& /*session*/, const Object& item) {
  if (!item.is(Kind::String)) expected("a string", item);
  return std::string(item.text());
}

Tensor tensor_item(Session& session, const Object& item) {
  if (const Constant constant = constant_of(session, item)) return constant.tensor();
  std::optional<Tensor> tensor = to_tensor(session, item, natural_dtype(item));
  if (!tensor) expected("a tensor", item);
  return std::move(*tensor);
}

/// A body belongs to one node, so one that has an owner is copied.
GraphId body_item(Session& session, const Object& item) {
  if (!item.is(Kind::Body)) expected("a body", item);
  return session.model[item.body()].owner ? copy_body(session.model, item.body()) : item.body();
}

/// One item, or a list of them. Either form is accepted for a list of one.
template <typename Item>
Attribute::Data convert(Session& session, const Object& object, bool as_list,
                        Item (*item_of)(Session&, const Object&)) {
  const std::span<const Object> items = object.is(Kind::List) ? object.items() : std::span(&object, 1);
  if (!as_list) return item_of(session, items.size() == 1 && !std::is_same_v<Item, Tensor> ? items[0] : object);
  std::vector<Item> converted;
  converted.reserve(items.size());
  for (const Object& item : items) converted.push_back(item_of(session, item));
  return converted;
}

}  // namespace

Constant constant_of(Session& session, ValueId value) {
  const Model& model = session.model;
  DType dtype = DType::Unknown;
  // A chain of widening Casts is short, or it repeats a type.
  constexpr int kMostCasts = 4;
  for (int casts = 0; value && casts <= kMostCasts; ++casts) {
    if (const Tensor* stored = model.constant(value)) return {stored, casts == 0 ? stored->dtype() : dtype};
    const NodeId producer = model[value].producer;
    if (!producer || !view_as(session, producer, session.cast_family())) break;
    if (casts == 0) dtype = model.type(value).dtype;
    const ValueId source = model.input(producer, 0);
    if (!source || !widens(model.type(source).dtype, model.type(value).dtype)) break;
    value = source;
  }
  return {};
}

Constant constant_of(Session& session, const Object& object) {
  if (object.is(Kind::Tensor)) return {&object.tensor(), object.tensor().dtype()};
  return object.is(Kind::Value) ? constant_of(session, object.value()) : Constant{};
}

bool is_constant(Session& session, const Object& object) {
  switch (object.kind()) {
    case Kind::Value: return static_cast<bool>(constant_of(session, object.value()));
    case Kind::List:
      return std::all_of(object.items().begin(), object.items().end(),
                         [&](const Object& o) { return is_constant(session, o); });
    default: return object.kind() > Kind::Unknown && !object.is(Kind::Dim) && !object.is(Kind::Opaque);
  }
}

Object uniform_number(const Constant& constant) {
  const std::optional<double> number = constant ? constant.stored->uniform() : std::nullopt;
  if (!number) return Object::unknown();
  if (is_float(constant.dtype))
    return Object::real(*number, is_float(constant.stored->dtype()) ? constant.stored->dtype() : constant.dtype);
  if (constant.dtype == DType::Bool) return Object::boolean(*number != 0);
  // A double cannot hold every large integer, nor tell them apart.
  if (std::abs(*number) < 0x1p53) return Object::integer(static_cast<int64_t>(*number));
  const std::vector<int64_t> all = constant.stored->integers();
  const bool is_exact = std::equal(all.begin() + 1, all.end(), all.begin()) && (all[0] < 0) == (*number < 0);
  return is_exact ? Object::integer(all[0]) : Object::unknown();
}

Object values_of(Session& session, const Object& object) {
  if (object.is(Kind::Value) || object.is(Kind::Type)) {
    const Type& type = session.model.types[type_of(session.model, object)];
    if (type.elements) {
      return list_of(*type.elements, [&](Dim d) {
        return type.dtype == DType::Bool && d.is_constant() ? Object::boolean(d.constant() != 0) : Object::dim(d);
      });
    }
    if (const Constant constant = constant_of(session, object)) {
      session.read_elements = true;
      return elements_of(session,
                         constant.dtype == DType::F64 || is_float(constant.stored->dtype()) == is_float(constant.dtype)
                             ? *constant.stored
                             : constant.tensor());
    }
    int64_t count = type.shape ? 1 : kMaxTypeElements + 1;
    for (const Dim dim : type.shape.value_or(std::vector<Dim>())) {
      if (!dim.is_constant() || dim.constant() < 0 || dim.constant() > kMaxTypeElements || count > kMaxTypeElements)
        return Object::unknown();
      count *= dim.constant();
    }
    return count > kMaxTypeElements ? Object::unknown() : Object::list(std::vector<Object>(count, Object::unknown()));
  }
  if (object.is(Kind::Tensor)) return elements_of(session, object.tensor());
  if (object.is_none() || object.is_unknown() || object.is(Kind::Opaque)) return Object::unknown();
  session.spend(object.weight());
  std::vector<Object> flat;
  flatten(object, flat);
  return Object::list(std::move(flat));
}

Object data_of(Session& session, const Object& object) {
  if (object.is(Kind::Opaque)) return Object::unknown();
  if (!object.is(Kind::Value) && !object.is(Kind::Tensor)) return object;
  Object flat = values_of(session, object);
  const auto shape = shape_of(session.model, object);
  if (flat.is_unknown() || !shape) return Object::unknown();
  if (shape->size() == 1) return flat;
  // Even without elements there may be any number of rows.
  double rows = 1;
  for (const Dim dim : *shape) rows *= static_cast<double>(std::max<int64_t>(dim.constant(), 1));
  if (rows >= kMaxListSize || shape->size() >= kMaxListNesting) return Object::unknown();
  session.spend(static_cast<size_t>(rows));
  return nest(flat.items(), *shape);
}

Object sequence_of(Session& session, const Object& object) {
  if (object.is(Kind::String)) {
    std::vector<Object> characters;
    const std::string_view text = object.text();
    for (size_t begin = 0; begin < text.size(); begin += characters.back().text().size()) {
      characters.push_back(Object::string(std::string(text.substr(begin, first_character(text.substr(begin)).size))));
    }
    return Object::list(std::move(characters));
  }
  Object data = data_of(session, object);
  if (!data.is(Kind::List) && !data.is_unknown()) expected("a list", data);
  return data;
}

std::optional<std::vector<Dim>> shape_of(const Model& model, const Object& object) {
  if (object.is(Kind::Value)) return model.type(object.value()).shape;
  if (object.is(Kind::Type)) return model.types[object.type()].shape;
  if (object.is(Kind::Tensor)) return std::vector<Dim>(object.tensor().shape().begin(), object.tensor().shape().end());
  if (object.is_number() || object.is(Kind::Dim) || object.is(Kind::String)) return std::vector<Dim>();
  if (!object.is(Kind::List)) return std::nullopt;
  if (object.is_outputs()) return shape_of(model, object.single());
  const bool is_flat = object.items().empty() || object.items()[0].is_unknown();
  std::optional<std::vector<Dim>> shape = is_flat ? std::vector<Dim>() : shape_of(model, object.items()[0]);
  if (shape) shape->insert(shape->begin(), std::ssize(object.items()));
  return shape;
}

DType dtype_of(const Model& model, const Object& object) {
  switch (object.kind()) {
    case Kind::Value: return model.type(object.value()).dtype;
    case Kind::Type: return model.types[object.type()].dtype;
    case Kind::Tensor: return object.tensor().dtype();
    case Kind::DType: return object.dtype();
    case Kind::List: return object.is_outputs() ? dtype_of(model, object.single()) : natural_dtype(object);
    case Kind::Float: return object.precision() == DType::Unknown ? DType::F32 : object.precision();
    default:
      return object.is_whole() || object.is(Kind::String) || object.is(Kind::Dim) ? natural_dtype(object)
                                                                                  : DType::Unknown;
  }
}

TypeId type_of(Model& model, const Object& object) {
  if (object.is(Kind::Type)) return object.type();
  if (object.single().is(Kind::Value)) return model[object.single().value()].type;
  if (object.is(Kind::Tensor)) return model.types.of(object.tensor());
  const DType dtype = dtype_of(model, object);
  return dtype == DType::Unknown ? TypePool::kUnknown : model.types.tensor(dtype, shape_of(model, object));
}

DType natural_dtype(const Object& data) {
  if (!data.is(Kind::List)) {
    return data.is(Kind::Float)    ? DType::F32
           : data.is(Kind::Bool)   ? DType::Bool
           : data.is(Kind::String) ? DType::String
                                   : DType::I64;
  }
  DType dtype = DType::Unknown;
  for (const Object& item : data.items()) {
    const DType each = natural_dtype(item);
    if (dtype == DType::Unknown || dtype == DType::Bool || each == DType::F32) dtype = each;
  }
  return dtype == DType::Unknown ? DType::I64 : dtype;
}

std::optional<Tensor> to_tensor(Session& session, const Object& data, DType dtype) {
  const std::optional<std::vector<Dim>> dims = shape_of(session.model, data);
  if (!is_constant(session, data)) return std::nullopt;
  if (!dims) expected("a graph value, a number or a list of numbers", data);
  Shape shape;
  for (const Dim dim : *dims) shape.push_back(dim.constant());
  session.spend(data.weight());
  std::vector<Object> flat;
  flatten_exactly(session, data, shape, flat);
  if (dtype != DType::String) return number_tensor(dtype, std::move(shape), flat);
  std::vector<std::string> strings;
  strings.reserve(flat.size());
  for (const Object& item : flat) strings.push_back(string_item(session, item));
  return Tensor::from_strings(std::move(shape), std::move(strings));
}

Object from_attribute(const Attribute& attribute) {
  struct Reader {
    const Attribute& attribute;
    Object operator()(std::monostate /*unused*/) const { return Object::opaque(attribute); }
    Object operator()(const AttributeReference& /*unused*/) const { return Object::opaque(attribute); }
    Object operator()(int64_t number) const { return Object::integer(number); }
    Object operator()(double number) const { return Object::real(number, DType::F32); }
    Object operator()(const std::string& text) const { return Object::borrowed_string(text); }
    Object operator()(const Tensor& tensor) const { return Object::tensor(tensor); }
    Object operator()(GraphId graph) const { return Object::body(graph); }
    Object operator()(TypeId type) const { return Object::type(type); }
  };
  const Reader read{attribute};
  return std::visit(
      [&](const auto& held) {
        if constexpr (std::is_invocable_v<Reader, decltype(held)>) {
          return read(held);
        } else {
          return held.size() < kMaxListSize / 2 ? list_of(held, read) : Object::opaque(attribute);
        }
      },
      attribute.data);
}

std::optional<Attribute::Data> to_attribute(Session& session, const Object& object, OperandKind kind) {
  if (object.is(Kind::Opaque)) return object.attribute().data;
  if (kind == OperandKind::Float && object.is_number()) return real_item(session, object);
  if (kind == OperandKind::Int && object.is_whole()) return object.integer();
  if (!is_constant(session, object)) return std::nullopt;
  if (kind == OperandKind::Other) kind = natural_kind(object);
  const bool as_list = lang::is_list(kind);
  switch (kind) {
    case OperandKind::Type: return type_of(session.model, object);
    case OperandKind::Tensor:
    case OperandKind::Tensors: return convert(session, object, as_list, tensor_item);
    case OperandKind::Graph:
    case OperandKind::Graphs: return convert(session, object, as_list, body_item);
    case OperandKind::String:
    case OperandKind::Strings: return convert(session, data_of(session, object), as_list, string_item);
    case OperandKind::Float:
    case OperandKind::Floats: return convert(session, values_of(session, object), as_list, real_item);
    default: return convert(session, values_of(session, object), as_list, integer_item);
  }
}

}  // namespace opgraft::rt
