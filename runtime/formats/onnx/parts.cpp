#include "runtime/formats/onnx/parts.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <charconv>
#include <cmath>

namespace opgraft::rt::onnx {
namespace {

constexpr std::array<std::pair<Type::Kind, Key>, 6> kTypeKinds{{{Type::Kind::Tensor, type_proto::kTensor},
                                                                {Type::Kind::Sequence, type_proto::kSequence},
                                                                {Type::Kind::Map, type_proto::kMap},
                                                                {Type::Kind::Opaque, type_proto::kOpaque},
                                                                {Type::Kind::Sparse, type_proto::kSparse},
                                                                {Type::Kind::Optional, type_proto::kOptional}}};

bool has_shape(Type::Kind kind) { return kind == Type::Kind::Tensor || kind == Type::Kind::Sparse; }

/// The field that holds the type of a container's items; 0 for other kinds.
Key item_key(Type::Kind kind) {
  if (kind == Type::Kind::Map) return type_proto::kMapItem;
  return kind == Type::Kind::Sequence || kind == Type::Kind::Optional ? type_proto::kItem : 0;
}

Dim read_dim(Source& source, const Field& message, DimPool& dims) {
  Field last;
  for (Fields field(source, message); field.next();) {
    if (field->key == type_proto::kDimValue || field->key == type_proto::kDimName) last = *field;
  }
  // Exporters write -1 and "?" for sizes that have nothing to do with each other.
  if (last.key == type_proto::kDimValue && last.number <= INT64_MAX) return static_cast<int64_t>(last.number);
  const std::string_view name = last.key == type_proto::kDimName ? source.text(last) : "";
  return name.empty() || name == "?" ? dims.fresh() : dims.named(name);
}

TypeId read_nested_type(Source& source, const Field& message, TypePool& types, int depth) {
  if (depth > kMaxTypeNesting)
    source.fail(message.offset, fmt::format("types nest more than {} deep", kMaxTypeNesting));
  Type type;
  for (Fields choice(source, message); choice.next();) {
    const auto* row =
        std::find_if(kTypeKinds.begin(), kTypeKinds.end(), [&](auto r) { return r.second == choice->key; });
    if (row == kTypeKinds.end()) continue;
    if (type.kind != row->first) type = {.kind = row->first};
    if (item_key(type.kind) != 0 && !type.item) type.item = TypePool::kUnknown;
    for (Fields field(source, *choice); field.next();) {
      if (field->key == item_key(type.kind)) {
        type.item = read_nested_type(source, *field, types, depth + 1);
      } else if (field->key == type_proto::kDType && (has_shape(type.kind) || type.kind == Type::Kind::Map)) {
        type.dtype = static_cast<DType>(field->number);
      } else if (field->key == type_proto::kShape && has_shape(type.kind)) {
        if (!type.shape) type.shape.emplace();
        for (Fields dim(source, *field); dim.next();) {
          if (dim->key == type_proto::kDim) type.shape->push_back(read_dim(source, *dim, types.dims));
        }
      }
    }
  }
  return types.intern(std::move(type));
}

void write_dim(Encoder& out, Dim dim) {
  out.add_message(type_proto::kDim, [&] {
    if (dim.is_constant()) {
      out.add_number(type_proto::kDimValue, dim.constant());
    } else if (dim.youngest() == 0 || !dim.name().empty()) {
      out.add_text(type_proto::kDimName, dim.name().empty() ? dim.text() : dim.name());
    }
  });
}

void write_type(Encoder& out, const TypePool& types, const Type& type) {
  const auto* row = std::find_if(kTypeKinds.begin(), kTypeKinds.end(), [&](auto r) { return r.first == type.kind; });
  if (row == kTypeKinds.end()) return;
  out.add_message(row->second, [&] {
    if (type.dtype != DType::Unknown) out.add_number(type_proto::kDType, static_cast<int64_t>(type.dtype));
    if (type.shape && has_shape(type.kind)) {
      out.add_message(type_proto::kShape, [&] {
        for (const Dim dim : *type.shape) write_dim(out, dim);
      });
    }
    if (type.item && type.item != TypePool::kUnknown) {
      out.add_message(item_key(type.kind), [&] { write_type(out, types, types[type.item]); });
    }
  });
}

constexpr unsigned kExtraFractionBits = 29;
constexpr uint32_t kFloatFraction = 0x007FFFFF;
constexpr uint64_t kDoubleFraction = 0x000FFFFFFFFFFFFF;

}  // namespace

void Remainder::add(const Field& field) {
  if (field.key == described_.doc) {
    add_note(note::kDoc, source_.text(field));
  } else if (field.key == described_.metadata) {
    std::vector<Field> parts;
    for (Fields part(source_, field); part.next();) parts.push_back(*part);
    if (parts.size() == 2 && parts[0].key == entry_proto::kKey && parts[1].key == entry_proto::kValue) {
      add_note(std::string(note::kMetadata).append(source_.text(parts[0])), source_.text(parts[1]));
    } else {
      add_note(note::kEntry, source_.text(field));
    }
  } else {
    fields_.add_copy(source_, field);
  }
}

std::string_view Remainder::optional_text(const Field& field, std::string_view key) {
  if (field && field.number == 0) add_note(key, "");
  return source_.text(field);
}

std::string_view Remainder::domain(const Field& field) {
  const std::string_view text = optional_text(field, note::kDomain);
  if (text != "ai.onnx") return text;
  add_note(note::kDomain, text);
  return {};
}

Notes Remainder::take() {
  if (fields_.size() > 0) add_note(note::kFields, fields_.bytes());
  return std::move(notes_);
}

bool has_note(const Notes& notes, std::string_view key, std::string_view text) {
  return std::any_of(notes.begin(), notes.end(),
                     [&](const auto& each) { return each.first == key && each.second == text; });
}

void write_entry(Encoder& out, Key key, std::string_view name, std::string_view text) {
  out.add_message(key, [&] {
    out.add_text(entry_proto::kKey, name);
    out.add_text(entry_proto::kValue, text);
  });
}

void write_optional_text(Encoder& out, Key key, std::string_view text, const Notes& notes, std::string_view spelling) {
  if (!text.empty()) {
    out.add_text(key, text);
  } else if (const std::string* spelled = find_note(notes, spelling)) {
    out.add_text(key, *spelled);
  }
}

void write_doc(Encoder& out, Described described, const Notes& notes) {
  for (const auto& [key, text] : notes) {
    if (key == note::kDoc) out.add_text(described.doc, text);
  }
}

void write_metadata(Encoder& out, Described described, const Notes& notes) {
  for (const auto& [key, text] : notes) {
    if (key.starts_with(note::kMetadata)) {
      write_entry(out, described.metadata, std::string_view(key).substr(note::kMetadata.size()), text);
    } else if (key == note::kEntry) {
      out.add_text(described.metadata, text);
    }
  }
}

void write_unknown_fields(Encoder& out, const Notes& notes) {
  if (const std::string* fields = find_note(notes, note::kFields)) out.add_raw(*fields);
}

void add_tensor_notes(Remainder& attribute, size_t index, const Notes& tensor) {
  for (const auto& [key, text] : tensor) {
    const size_t skipped = key.starts_with(note::kPrefix) ? note::kPrefix.size() : 0;
    attribute.add_note(fmt::format("{}{}.{}", note::kTensor, index, key.substr(skipped)), text);
  }
}

std::vector<Notes> tensor_notes(const Notes& attribute, size_t count) {
  std::vector<Notes> tensors(count);
  for (const auto& [key, text] : attribute) {
    if (!key.starts_with(note::kTensor)) continue;
    size_t index = count;
    const char* end = key.data() + key.size();
    const char* dot = std::from_chars(key.data() + note::kTensor.size(), end, index).ptr;
    if (index >= count || dot == end) continue;
    std::string inner(dot + 1, end);
    if (inner != note::kDoc && !inner.starts_with(note::kMetadata)) inner.insert(0, note::kPrefix);
    tensors[index].emplace_back(std::move(inner), text);
  }
  return tensors;
}

TypeId read_type(Source& source, const Field& message, TypePool& types) {
  return read_nested_type(source, message, types, 0);
}

std::string encode_type(const TypePool& types, TypeId type) {
  Encoder out;
  write_type(out, types, types[type]);
  return out.bytes();
}

std::string spell_type(TypePool& types, TypeId type, const Notes& notes) {
  std::string plain = encode_type(types, type);
  const std::string* spelled = find_note(notes, note::kType);
  if (spelled == nullptr) return plain;
  Source source(*spelled, std::string(note::kType));
  return encode_type(types, read_type(source, source.whole(), types)) == plain ? *spelled : plain;
}

bool is_complete(const Type& type) {
  return has_shape(type.kind) ? type.dtype != DType::Unknown && type.shape : type.kind != Type::Kind::Unknown;
}

double widen(float number) {
  const double wide = number;
  if (!std::isnan(number)) return wide;
  const uint64_t fraction = std::bit_cast<uint32_t>(number) & kFloatFraction;
  return std::bit_cast<double>((std::bit_cast<uint64_t>(wide) & ~kDoubleFraction) | (fraction << kExtraFractionBits));
}

float narrow(double number) {
  const auto thin = static_cast<float>(number);
  const auto fraction =
      static_cast<uint32_t>((std::bit_cast<uint64_t>(number) & kDoubleFraction) >> kExtraFractionBits);
  if (!std::isnan(number) || fraction == 0) return thin;
  return std::bit_cast<float>((std::bit_cast<uint32_t>(thin) & ~kFloatFraction) | fraction);
}

int64_t implied_ir_version(const Model& model) {
  struct Release {
    std::string_view domain;
    int first_opset;
    int64_t ir_version;
  };
  constexpr std::array<Release, 13> kReleases{{{"", 10, 5},
                                               {"", 11, 6},
                                               {"", 12, 7},
                                               {"", 15, 8},
                                               {"", 19, 9},
                                               {"", 21, 10},
                                               {"", 23, 11},
                                               {"", 24, 12},
                                               {"", 25, 13},
                                               {"", 28, 14},
                                               {"ai.onnx.ml", 3, 8},
                                               {"ai.onnx.ml", 4, 9},
                                               {"ai.onnx.ml", 5, 10}}};
  constexpr int64_t kIrFunctions = 8;
  constexpr int64_t kIrDefaults = 9;
  constexpr int64_t kIrOverloads = 10;

  int64_t version = kIrFreeInitializers;
  for (const Release& release : kReleases) {
    if (model.opset(release.domain) >= release.first_opset) version = std::max(version, release.ir_version);
  }
  for (const Function& function : model.functions) {
    version = std::max(version, model[function.op].overload.empty() ? kIrFunctions : kIrOverloads);
    for (const Attribute& parameter : function.parameters) {
      if (!std::holds_alternative<std::monostate>(parameter.data)) version = std::max(version, kIrDefaults);
    }
  }
  return version;
}

}  // namespace opgraft::rt::onnx
