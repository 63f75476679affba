// Numbers, types and the elements of tensors as text, each in both directions. A reader gives none for an expression
// that is not such a literal, and needs the interpreter.
#pragma once

#include <optional>
#include <string>
#include <utility>

#include "lang/ast.hpp"
#include "runtime/graph/type.hpp"
#include "runtime/tensor/tensor.hpp"

namespace opgraft::rt::text {

/// The one argument of `function(argument)`, or null for any other expression.
const lang::Expr* argument_of(const lang::Expr& expr, std::string_view function);
/// The same when that argument is a string.
std::optional<std::string_view> string_argument_of(const lang::Expr& expr, std::string_view function);

std::optional<int64_t> read_integer(const lang::Expr& expr);

/// The fewest digits that give this number again once rounded to `dtype`; `bits("..")` for an unusual NaN.
std::string real_text(double number, DType dtype);
/// Of an integer too.
std::optional<double> read_real(const lang::Expr& expr);

std::string type_text(const TypePool& types, TypeId type);
std::string type_text(const Tensor& tensor);
std::optional<TypeId> read_type(const lang::Expr& expr, TypePool& types);

/// Nested lists, or `bits("..")` when numbers would lose some.
std::string elements_text(const Tensor& tensor);
std::optional<Tensor> read_elements(const lang::Expr& expr, DType dtype, const Shape& shape);

/// Appends the items with commas between them.
template <typename Items, typename Text>
void append_list(std::string& out, const Items& items, Text text_of) {
  const char* separator = "";
  for (const auto& item : items) {
    out += std::exchange(separator, ", ");
    out += text_of(item);
  }
}

}  // namespace opgraft::rt::text
