#pragma once

#include <array>
#include <string_view>

#include "lang/ast.hpp"

namespace opgraft::lang {

/// Loosest first.
enum class Precedence : uint8_t { Either, Or, And, Not, Comparison, OrElse, Join, Sum, Product, Prefix };

struct OperatorSyntax {
  std::string_view text;
  Precedence precedence;
  Expr::Kind kind;
  Operator op = Operator::Add;
};

/// All group from the left but `@`, which acts as a prefix to what follows it.
inline constexpr std::array<OperatorSyntax, 20> kInfixOperators = {{
    {"+", Precedence::Sum, Expr::Kind::Binary, Operator::Add},
    {"-", Precedence::Sum, Expr::Kind::Binary, Operator::Subtract},
    {"|", Precedence::Either, Expr::Kind::Either},
    {"*", Precedence::Product, Expr::Kind::Binary, Operator::Multiply},
    {"/", Precedence::Product, Expr::Kind::Binary, Operator::Divide},
    {"//", Precedence::Product, Expr::Kind::Binary, Operator::FloorDivide},
    {"%", Precedence::Product, Expr::Kind::Binary, Operator::Modulo},
    {"@", Precedence::Prefix, Expr::Kind::Bind},
    {"++", Precedence::Join, Expr::Kind::Binary, Operator::Join},
    {"??", Precedence::OrElse, Expr::Kind::Binary, Operator::OrElse},
    {"==", Precedence::Comparison, Expr::Kind::Binary, Operator::Equal},
    {"!=", Precedence::Comparison, Expr::Kind::Binary, Operator::NotEqual},
    {"<", Precedence::Comparison, Expr::Kind::Binary, Operator::Less},
    {"<=", Precedence::Comparison, Expr::Kind::Binary, Operator::LessEqual},
    {">", Precedence::Comparison, Expr::Kind::Binary, Operator::Greater},
    {">=", Precedence::Comparison, Expr::Kind::Binary, Operator::GreaterEqual},
    {"in", Precedence::Comparison, Expr::Kind::Binary, Operator::In},
    {"not in", Precedence::Comparison, Expr::Kind::Binary, Operator::NotIn},
    {"and", Precedence::And, Expr::Kind::Binary, Operator::And},
    {"or", Precedence::Or, Expr::Kind::Binary, Operator::Or},
}};

inline constexpr std::array<OperatorSyntax, 4> kPrefixOperators = {{
    {"-", Precedence::Prefix, Expr::Kind::Unary, Operator::Negate},
    {"not", Precedence::Not, Expr::Kind::Unary, Operator::Not},
    {"~", Precedence::Prefix, Expr::Kind::Near},
    {"shared", Precedence::Prefix, Expr::Kind::Shared},
}};

}  // namespace opgraft::lang
