#include "opgraft/data.hpp"

#include <fmt/core.h>

#include <array>

#include "runtime/api/handles.hpp"

namespace opgraft {
namespace {

using rt::Object;

constexpr std::array<std::string_view, std::variant_size_v<Data::Variant>> kDescriptions = {
    "none",   "unknown",         "a bool", "an int",   "a float",       "a string",
    "a list", "an element type", "a type", "a tensor", "a graph value", "a body"};

/// Two sizes without names may differ, so neither gets one.
std::string name_of(rt::Dim dim) { return dim.youngest() == 0 ? dim.text() : "?"; }

}  // namespace

int64_t Data::integer() const {
  if (is<bool>()) return std::get<bool>(held_) ? 1 : 0;
  if (!is<int64_t>()) refuse(index_of<int64_t>());
  return std::get<int64_t>(held_);
}

double Data::real() const {
  if (is<int64_t>()) return static_cast<double>(integer());
  if (!is<double>()) refuse(index_of<double>());
  return std::get<double>(held_);
}

Tensor Data::get(std::type_identity<Tensor> /*wanted*/) const {
  if (is<Tensor>()) return std::get<Tensor>(held_);
  if (!is<Value>()) refuse(index_of<Tensor>());
  std::optional<Tensor> constant = std::get<Value>(held_).constant();
  if (!constant) throw NotKnown();
  return *std::move(constant);
}

void Data::refuse(size_t wanted) const {
  if (is<Unknown>()) throw NotKnown();
  throw Error(fmt::format("expected {}, found {}", kDescriptions[wanted], kDescriptions[held_.index()]));
}

Type public_type(const rt::Type& type) {
  if (type.kind != rt::Type::Kind::Tensor) return {};
  if (!type.shape) return type.dtype;
  std::vector<Size> sizes;
  for (const rt::Dim dim : *type.shape) sizes.push_back(dim.is_constant() ? Size(dim.constant()) : name_of(dim));
  return {type.dtype, std::move(sizes)};
}

rt::TypeId intern(rt::Model& model, const Type& type) {
  if (type == Type()) return rt::TypePool::kUnknown;
  if (!type.shape) return model.types.tensor(type.dtype);
  std::vector<rt::Dim> dims;
  for (const Size& size : *type.shape) {
    if (const std::string* name = std::get_if<std::string>(&size)) {
      dims.push_back(*name == "?" || name->empty() ? model.types.dims.fresh() : model.types.dims.named(*name));
    } else if (dims.emplace_back(std::get<int64_t>(size)).constant() < 0) {
      throw UsageError("", "a size cannot be negative", "an open size is a name, or \"?\"");
    }
  }
  return model.types.tensor(type.dtype, std::move(dims));
}

std::string to_text(const Type& type) {
  rt::Model scratch;
  return scratch.types.text(intern(scratch, type));
}

Data to_data(const rt::Model& model, const Object& object) {
  using Kind = Object::Kind;
  switch (object.kind()) {
    case Kind::Unbound:
    case Kind::None: return {};
    case Kind::Bool: return object.integer() != 0;
    case Kind::Int: return object.integer();
    case Kind::Float: return object.real();
    case Kind::Dim: return Unknown{name_of(object.dim())};
    case Kind::String: return object.text();
    case Kind::DType: return object.dtype();
    case Kind::Type: return public_type(model.types[object.type()]);
    case Kind::Value: return handle(model, object.value());
    case Kind::Tensor: return Tensor(object.tensor());
    case Kind::Body: return handle(model, object.body());
    case Kind::List:
    case Kind::Bag: {
      Data::List items;
      items.reserve(object.items().size());
      for (const Object& item : object.items()) items.push_back(to_data(model, item));
      return items;
    }
    default: return Unknown();
  }
}

}  // namespace opgraft
