#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "runtime/graph/type.hpp"
#include "runtime/tensor/tensor.hpp"

namespace opgraft::rt {

using GraphId = Id<struct GraphTag>;

/// What a file says of one of its parts that has no bearing on the computation, in the file's order. "doc" is the doc
/// string and "meta.KEY" a metadata entry. Any other key starts with the name of a format ("onnx.", "ov."), and
/// holds whatever that format's writer needs to lose nothing; other writers ignore it.
using Notes = std::vector<std::pair<std::string, std::string>>;
using NotesId = Id<Notes>;

const std::string* find_note(const Notes& notes, std::string_view key);

/// In a function's body: the value of the caller's attribute `name`.
struct AttributeReference {
  std::string name;
  friend bool operator==(const AttributeReference&, const AttributeReference&) = default;
};

struct Attribute {
  /// `monostate` is a value that only its format understands, held in the notes.
  using Data = std::variant<std::monostate, int64_t, double, std::string, Tensor, GraphId, TypeId, std::vector<int64_t>,
                            std::vector<double>, std::vector<std::string>, std::vector<Tensor>, std::vector<GraphId>,
                            AttributeReference>;

  std::string name;
  Data data;
  NotesId notes;
};

using Attributes = std::vector<Attribute>;
using AttributesId = Id<Attributes>;

const Attribute* find_attribute(const Attributes& attributes, std::string_view name);
/// The graphs among these attributes, in order.
std::vector<GraphId> bodies_in(const Attributes& attributes);

/// Floats compare by their bits, so a NaN equals itself and 0 differs from -0.
bool same_data(const Attribute::Data& a, const Attribute::Data& b);
uint64_t hash_data(const Attribute::Data& data);

}  // namespace opgraft::rt
