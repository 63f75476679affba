#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "lang/ops.hpp"

namespace opgraft::lang {

/// The relative distance within which `~` matches.
constexpr double kNearness = 1e-4;
/// The most parts that one rule's patterns may have once named patterns and products are written out.
constexpr size_t kMaxPatternParts = 20'000;
constexpr size_t kMaxProductLeaves = 5;

/// A checked pattern, with named patterns and products written out.
struct Pattern {
  enum class Kind : uint8_t {
    Any,
    Variable,  ///< Binds `slot`, or compares with it if it is bound.
    Number,    ///< `real`, and `integer` if `whole`. Bools and dtypes are their numbers.
    String,    ///< `text`.
    Absent,    ///< `none`.
    List,      ///< One child for each item; one child may be a `Rest`.
    Rest,      ///< `*child`: the child sees a list.
    Each,      ///< `*[first for targets in second]`. `targets` and `locals` are unbound anew for each item.
    Op,        ///< `family`, with its positional operands first among the children.
    Either,
    All,  ///< Every child matches the same thing.
    Shared,
    Optional,  ///< The child, or nothing at all, which the child binds as `none`.
    Constant,
    AsNumber,  ///< A uniform constant; the child sees its number.
    Type,      ///< A value whose dtype is in `types` and matches the first child. A second child sees its shape.
  };

  Kind kind = Kind::Any;
  bool near = false;
  bool whole = false;
  /// An absent operand shows it `none` rather than the default.
  bool sees_absence = false;
  uint32_t slot = 0;
  /// On a child of an `Op`: the operand that it is for, if it is given by name.
  int operand = -1;
  double real = 0;
  int64_t integer = 0;
  std::string_view text;
  TypeSet types;
  Span span;
  std::vector<Pattern> children;

  const OpFamily* family = nullptr;
  /// How many children are positional, without a last `Rest` or `Each`.
  uint32_t positional = 0;
  bool has_rest = false;
  /// At most one each: what sees the remaining attributes (`**attrs`), and the `List` that names the outputs.
  std::vector<Pattern> attributes;
  std::vector<Pattern> outputs;
  /// The operands that it says nothing of, and that `*rest` and `**attrs` take.
  std::vector<uint32_t> unmentioned;
  std::vector<uint32_t> bagged;

  std::vector<uint32_t> targets;
  std::vector<uint32_t> locals;
};

/// Calls `visit` for each op pattern that the value matching `pattern` may itself be the result of.
/// False if the pattern also matches values that are the result of no op.
template <typename Visit>
bool for_each_head(const Pattern& pattern, const Visit& visit) {
  using Kind = Pattern::Kind;
  if (pattern.kind == Kind::Op) visit(pattern);
  if (pattern.kind != Kind::Either && pattern.kind != Kind::All && pattern.kind != Kind::Shared) {
    return pattern.kind == Kind::Op;
  }
  size_t ops = 0;
  for (const Pattern& child : pattern.children) ops += for_each_head(child, visit) ? 1 : 0;
  return pattern.kind == Kind::Either ? ops == pattern.children.size() : ops > 0;
}

}  // namespace opgraft::lang
