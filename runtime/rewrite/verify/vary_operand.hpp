#pragma once

#include <array>
#include <string>

#include "runtime/eval/emit.hpp"
#include "runtime/eval/operands.hpp"
#include "runtime/support/dice.hpp"

/// Small changes to one op of a test's graph. Each edits `call`, which holds the operands of the node `view`, and says
/// in a few words what it did, or gives "" if the op has nothing of that kind. What comes of it may be invalid.
namespace opgraft::rt {

constexpr std::array kVariedTypes{DType::F16, DType::F32, DType::F64, DType::I8, DType::U8, DType::I32, DType::I64};

/// An operand that holds data, whether the opset makes it an attribute or an input, or one that may be left out.
std::string vary_attribute(Session& session, View view, OpCall& call, Dice& dice);
std::string vary_constant(Session& session, View view, OpCall& call, Dice& dice);
std::string vary_constant_rank(Session& session, View view, OpCall& call, Dice& dice);
std::string vary_operand_order(Session& session, View view, OpCall& call, Dice& dice);

}  // namespace opgraft::rt
