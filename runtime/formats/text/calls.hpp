// Which calls stand for exactly the node that they show. The printer and the reader must agree on that: the reader
// hands any other call to the interpreter, which may respell it, so the printer puts the op of any other node in
// backticks.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "lang/ops.hpp"
#include "runtime/graph/model.hpp"

namespace opgraft::rt::text {

/// The keys of a `with` that are not notes, and the prefixes of those that belong to something else.
namespace key {
constexpr std::string_view kData = "data", kDomain = "domain", kOverload = "overload", kVersion = "version",
                           kPinned = "pinned", kTrainable = "trainable", kModel = "model.", kValue = "value.";
}

/// A node, but for which values it reads and gives.
struct Outline {
  const Op& op;
  const Attributes& attributes;
  /// Whether each is present.
  std::vector<bool> inputs, outputs;
};

/// The version of its op's domain that a node has among these imports, or 0.
int opset_of(const Op& op, std::span<const Opset> opsets);

/// Null if the table has none in that opset.
const lang::OpVersion* declaration_of(const lang::OpTable& table, const Op& op, int opset);

/// Whether the node fits its op's declaration, or is of an op that needs none.
bool is_plain(const lang::OpTable& table, const Outline& node, int opset);

/// Whether the attribute is an integer that names an element type.
bool holds_dtype(const lang::OpVersion* version, std::string_view attribute);

/// The type that the format of an op's domain keeps float attributes in.
DType float_type_of(const Op& op);
/// The number as that type holds it. A NaN keeps its bits.
double rounded_for(const Op& op, double number);

/// `ints` for an empty list of integers, and so on. The two are each other's inverse.
std::string_view name_of_empty_list(const Attribute::Data& list);
std::optional<Attribute::Data> empty_list_named(std::string_view name);

}  // namespace opgraft::rt::text
