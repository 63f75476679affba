#pragma once

#include <optional>

#include "runtime/eval/session.hpp"

/// Conversions between the language's values and the graph's constants and attributes.
namespace opgraft::rt {

/// A constant as it is stored, and the type that it is read as: a widening Cast of a constant is a constant.
struct Constant {
  const Tensor* stored = nullptr;
  DType dtype = DType::Unknown;

  explicit operator bool() const { return stored != nullptr; }
  Tensor tensor() const { return stored->dtype() == dtype ? *stored : stored->cast(dtype); }
};

/// False for a value that is not constant. Invalidated when the model stores another tensor.
Constant constant_of(Session& session, ValueId value);
/// Also for an attribute's tensor.
Constant constant_of(Session& session, const Object& object);
/// A constant, or data without unknown or symbolic parts.
bool is_constant(Session& session, const Object& object);

/// The number that every element of a constant is, or unknown.
Object uniform_number(const Constant& constant);

/// The elements, flat. For a value that is not constant they are dims or unknowns, or the whole list is unknown.
Object values_of(Session& session, const Object& object);
/// A graph value or a tensor as a number or nested lists, so far as it is known. Anything else is itself.
Object data_of(Session& session, const Object& object);
/// A list, a string's characters, or `data_of` a tensor. Unknown if that is not known.
Object sequence_of(Session& session, const Object& object);
/// The shape of a graph value, a type, a tensor or nested lists; none if the rank is not known.
std::optional<std::vector<Dim>> shape_of(const Model& model, const Object& object);
/// `DType::Unknown` for what has none.
DType dtype_of(const Model& model, const Object& object);
/// A dtype is a tensor of any rank, and unknown is the unknown type.
TypeId type_of(Model& model, const Object& object);

/// The type that bare data has when nothing else decides: i64, f32, bool or string.
DType natural_dtype(const Object& data);
/// A number or nested lists as a tensor. None if a part is not known, or is a number that `dtype` cannot hold.
std::optional<Tensor> to_tensor(Session& session, const Object& data, DType dtype);

Object from_attribute(const Attribute& attribute);
/// None if the object is not known before the model runs. `Other` takes the kind from the object.
std::optional<Attribute::Data> to_attribute(Session& session, const Object& object, lang::OperandKind kind);

}  // namespace opgraft::rt
