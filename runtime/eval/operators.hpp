#pragma once

#include <optional>

#include "runtime/eval/session.hpp"

/// The operators on data. An answer that depends on what is not known is none, or unknown.
namespace opgraft::rt {

/// As in Python: zero, `none` and what is empty are false.
std::optional<bool> truth(Session& session, const Object& object);
/// Two graph values are equal if they are the same one. A constant equals the data that it holds.
std::optional<bool> equal(Session& session, const Object& a, const Object& b);
std::optional<bool> less(Session& session, const Object& a, const Object& b);

/// Any binary operator but `and`, `or` and `??`, which the interpreter cuts short.
Object apply_operator(Session& session, lang::Operator op, const Object& a, const Object& b);

Object index(Session& session, const Object& sequence, const Object& position);
Object slice(Session& session, const Object& sequence, const Object& low, const Object& high, const Object& step);
/// A type's dim: a number, a symbol by its name, or a fresh symbol for unknown.
Dim dim_of(Session& session, const Object& object);

}  // namespace opgraft::rt
