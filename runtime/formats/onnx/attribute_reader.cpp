#include "runtime/formats/onnx/attribute_reader.hpp"

#include <algorithm>
#include <cstring>

namespace opgraft::rt::onnx {
namespace {

using attribute_proto::Kind;
using attribute_proto::kKinds;

bool holds(Kind kind, const Field& field) {
  return field.key == key_of(kind) ||
         ((kind == Kind::Floats || kind == Kind::Ints) && field.key == packed(key_of(kind)));
}

/// The first IR version had no field for the kind.
Kind kind_of_fields(std::span<const Field> fields) {
  for (size_t number = 1; number < kKinds.size(); ++number) {
    const auto kind = static_cast<Kind>(number);
    if (std::any_of(fields.begin(), fields.end(), [&](const Field& field) { return holds(kind, field); })) return kind;
  }
  return Kind::Undefined;
}

/// Turns the fields that hold an attribute's value into its data, or into `monostate` if it has no such form.
struct DataReader {
  Source& source;
  Model& model;
  TensorReader& tensors;
  const ReadBody& read_body;
  Remainder& remainder;
  std::span<const Field> fields;

  std::vector<double> floats() const {
    std::vector<double> numbers;
    for (const Field& field : fields) {
      const std::string_view bytes = source.text(field);
      if (bytes.size() % sizeof(float) != 0) source.fail_malformed(field.offset, "a list holds part of a float");
      for (size_t at = 0; at < bytes.size(); at += sizeof(float)) {
        float number = 0;
        std::memcpy(&number, &bytes[at], sizeof number);
        numbers.push_back(widen(number));
      }
    }
    return numbers;
  }

  std::vector<int64_t> ints() const {
    std::vector<int64_t> numbers;
    for (const Field& field : fields) source.append_varints(field, numbers);
    return numbers;
  }

  std::vector<std::string> strings() const {
    std::vector<std::string> texts;
    for (const Field& field : fields) texts.emplace_back(source.text(field));
    return texts;
  }

  /// A number or a string that is left out is zero or empty; of several, the last counts.
  template <typename Item>
  Item last(std::vector<Item> items) const {
    if (!items.empty()) return std::move(items.back());
    remainder.add_note(note::kAbsent, "value");
    return {};
  }

  Attribute::Data read_tensors(std::span<const Field> messages, bool is_list) const {
    std::vector<TensorMessage> read;
    for (const Field& message : messages) {
      if (!read.emplace_back(tensors.read(message)).tensor) return {};
    }
    std::vector<Tensor> list;
    for (TensorMessage& each : read) {
      if (each.name) each.notes.emplace_back(note::kName, source.text(each.name));
      add_tensor_notes(remainder, list.size(), each.notes);
      list.push_back(each.tensor);
    }
    if (is_list) return list;
    return list.front();
  }

  Attribute::Data read_message(Kind kind) const {
    const Field message = source.merged(fields);
    if (!message) return {};
    if (kind == Kind::Tensor) return read_tensors({&message, 1}, false);
    if (kind == Kind::Graph) return read_body(message);
    const TypeId type = read_type(source, message, model.types);
    if (encode_type(model.types, type) != source.text(message)) remainder.add_note(note::kType, source.text(message));
    return type;
  }

  Attribute::Data read(Kind kind) const {
    if (!read_body && (kind == Kind::Graph || kind == Kind::Graphs)) return {};
    switch (kind) {
      case Kind::Float: return last(floats());
      case Kind::Int: return last(ints());
      case Kind::String: return last(strings());
      case Kind::Floats: return floats();
      case Kind::Ints: return ints();
      case Kind::Strings: return strings();
      case Kind::Tensor:
      case Kind::Graph:
      case Kind::Type: return read_message(kind);
      case Kind::Tensors: return read_tensors(fields, true);
      case Kind::Graphs: {
        std::vector<GraphId> bodies;
        for (const Field& field : fields) bodies.push_back(read_body(field));
        return bodies;
      }
      default: return {};
    }
  }
};

/// An attribute with no `Attribute::Data` of its own is all in one note, but for its name.
Notes opaque_notes(Source& source, const Field& message, TensorReader& tensors) {
  const std::string bytes = tensors.self_contained(message, TensorReader::Holder::Attribute);
  Source copy(bytes, source.name());
  Encoder fields;
  for (Fields field(copy, copy.whole()); field.next();) {
    if (field->key != attribute_proto::kName) fields.add_copy(copy, *field);
  }
  return {{std::string(note::kFields), fields.bytes()}};
}

}  // namespace

Attribute read_attribute(Source& source, const Field& message, Model& model, TensorReader& tensors,
                         const ReadBody& read_body) {
  Attribute attribute;
  Field declared;
  Field reference;
  std::vector<Field> fields;
  for (Fields field(source, message); field.next();) {
    switch (field->key) {
      case attribute_proto::kName: attribute.name = field.text(); break;
      case attribute_proto::kKind: declared = *field; break;
      case attribute_proto::kReference: reference = *field; break;
      default: fields.push_back(*field);
    }
  }
  Kind kind = kind_of_fields(declared ? std::span<const Field>() : fields);
  if (declared && declared.number < kKinds.size()) kind = static_cast<Kind>(declared.number);
  const bool is_reference = reference.number > 0;

  Remainder remainder(source, attribute_proto::kDescribed);
  if (!declared) remainder.add_note(note::kAbsent, "type");
  if (reference && !is_reference) remainder.add(reference);
  std::erase_if(fields, [&](const Field& field) {
    const bool is_other = is_reference || !holds(kind, field);
    if (is_other) remainder.add(field);
    return is_other;
  });
  if (is_reference && declared.number < kKinds.size()) {
    attribute.data = AttributeReference{std::string(source.text(reference))};
    if (declared) remainder.add_note(note::kKind, kKinds[declared.number].name);
  } else {
    attribute.data = DataReader{source, model, tensors, read_body, remainder, fields}.read(kind);
  }
  const bool is_opaque = std::holds_alternative<std::monostate>(attribute.data);
  attribute.notes = model.intern(is_opaque ? opaque_notes(source, message, tensors) : remainder.take());
  return attribute;
}

}  // namespace opgraft::rt::onnx
