// What the reader and the writer must agree on, each thing in both directions: notes, types and defaults.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "runtime/formats/onnx/wire.hpp"
#include "runtime/graph/model.hpp"

namespace opgraft::rt::onnx {

/// Gathers the notes of one message from the fields that its reader has no other place for.
class Remainder {
 public:
  Remainder(Source& source, Described described) : source_(source), described_(described) {}

  void add(const Field& field);
  void add_note(std::string_view key, std::string_view text) { notes_.emplace_back(key, text); }
  /// The text of a field that the writer leaves out when it is empty. Notes an empty one under `key`.
  std::string_view optional_text(const Field& field, std::string_view key);
  /// The same for a domain, where "ai.onnx" means "".
  std::string_view domain(const Field& field);
  Notes take();

 private:
  Source& source_;
  Described described_;
  Notes notes_;
  Encoder fields_;
};

bool has_note(const Notes& notes, std::string_view key, std::string_view text);
void write_entry(Encoder& out, Key key, std::string_view name, std::string_view text);
/// Writes `text`, or when that is empty the note `spelling`, if there is one.
void write_optional_text(Encoder& out, Key key, std::string_view text, const Notes& notes, std::string_view spelling);
void write_doc(Encoder& out, Described described, const Notes& notes);
void write_metadata(Encoder& out, Described described, const Notes& notes);
void write_unknown_fields(Encoder& out, const Notes& notes);

/// An attribute has one list of notes for itself and its tensors. These put a tensor's in and take them out.
void add_tensor_notes(Remainder& attribute, size_t index, const Notes& tensor);
std::vector<Notes> tensor_notes(const Notes& attribute, size_t count);

/// Each dim that has no size and no name is fresh.
TypeId read_type(Source& source, const Field& message, TypePool& types);
std::string encode_type(const TypePool& types, TypeId type);
/// As `encode_type`, but in the words of the note `note::kType` while that still describes `type`.
std::string spell_type(TypePool& types, TypeId type, const Notes& notes);
/// Whether it says all that ONNX asks of a model's input or output.
bool is_complete(const Type& type);

/// Casts that keep the bits of a NaN, which the processor's do not.
double widen(float number);
float narrow(double number);

/// The oldest IR version that has the model's opsets and functions.
int64_t implied_ir_version(const Model& model);

}  // namespace opgraft::rt::onnx
