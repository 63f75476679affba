#include "runtime/formats/onnx/tensor_reader.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>

#include "runtime/formats/data_file.hpp"

namespace opgraft::rt::onnx {
namespace {

using Holder = TensorReader::Holder;
using AttributeKind = attribute_proto::Kind;

struct Nesting {
  Holder outer;
  Key key;
  Holder inner;
};
constexpr std::array<Nesting, 14> kNestings{{
    {Holder::Sparse, sparse_proto::kValues, Holder::Tensor},
    {Holder::Sparse, sparse_proto::kIndices, Holder::Tensor},
    {Holder::Attribute, key_of(AttributeKind::Tensor), Holder::Tensor},
    {Holder::Attribute, key_of(AttributeKind::Tensors), Holder::Tensor},
    {Holder::Attribute, key_of(AttributeKind::Sparse), Holder::Sparse},
    {Holder::Attribute, key_of(AttributeKind::Sparses), Holder::Sparse},
    {Holder::Attribute, key_of(AttributeKind::Graph), Holder::Graph},
    {Holder::Attribute, key_of(AttributeKind::Graphs), Holder::Graph},
    {Holder::Node, node_proto::kAttribute, Holder::Attribute},
    {Holder::Graph, graph_proto::kNode, Holder::Node},
    {Holder::Graph, graph_proto::kInitializer, Holder::Tensor},
    {Holder::Graph, graph_proto::kSparse, Holder::Sparse},
    {Holder::Training, training_proto::kInitialization, Holder::Graph},
    {Holder::Training, training_proto::kAlgorithm, Holder::Graph},
}};

/// The low `bits` of each number, packed from the lowest bit up.
std::string pack(std::span<const int64_t> numbers, unsigned bits) {
  std::string bytes;
  if (bits % 8 == 0) {
    for (const int64_t& number : numbers) bytes.append(reinterpret_cast<const char*>(&number), bits / 8);
    return bytes;
  }
  uint64_t pending = 0;
  unsigned pending_bits = 0;
  for (const int64_t number : numbers) {
    pending |= (static_cast<uint64_t>(number) & ((1U << bits) - 1)) << pending_bits;
    for (pending_bits += bits; pending_bits >= 8; pending_bits -= 8, pending >>= 8U)
      bytes += static_cast<char>(pending);
  }
  if (pending_bits > 0) bytes += static_cast<char>(pending);
  return bytes;
}

}  // namespace

struct TensorReader::Parts {
  uint64_t offset = 0;
  Field name;
  Field raw;
  Field location;
  DType dtype = DType::Unknown;
  Shape shape;
  bool is_segment = false;
  std::vector<Field> others;
  uint64_t count = 0;
  uint64_t byte_size = 0;

  bool is_external() const { return location.number == tensor_proto::kLocationExternal; }
  bool is_readable() const { return !is_segment && (dtype == DType::String || info(dtype).bits > 0); }
};

void TensorReader::fail(const Parts& parts, std::string_view problem) const {
  const std::string_view name = source_.text(parts.name);
  source_.fail(parts.offset,
               name.empty() ? fmt::format("a tensor {}", problem) : fmt::format("tensor '{}' {}", name, problem));
}

void TensorReader::require_size(const Parts& parts, uint64_t found, uint64_t needed, std::string_view unit) const {
  if (found != needed) fail(parts, fmt::format("has {} {}, but its type and shape need {}", found, unit, needed));
}

TensorReader::Parts TensorReader::split(const Field& message) {
  using namespace tensor_proto;
  Parts parts{.offset = message.offset};
  for (Fields field(source_, message); field.next();) {
    switch (field->key) {
      case kDim:
      case packed(kDim): source_.append_varints(*field, parts.shape); break;
      case kDType: parts.dtype = static_cast<DType>(field->number); break;
      case kName: parts.name = *field; break;
      case kRaw: parts.raw = *field; break;
      case kLocation: parts.location = *field; break;
      case kSegment: parts.is_segment = true; break;
      default: parts.others.push_back(*field);
    }
  }
  const std::optional<int64_t> count = element_count(parts.shape);
  const int bits = info(parts.dtype).bits;
  if (!count || (bits > 0 && *count > INT64_MAX / bits)) fail(parts, "has a negative dim or too many elements");
  parts.count = *count;
  parts.byte_size = (parts.count * bits + 7) / 8;
  return parts;
}

TensorMessage TensorReader::read(const Field& message) {
  const Parts parts = split(message);
  Remainder remainder(source_, tensor_proto::kDescribed);
  Tensor tensor = parts.is_readable() ? read_elements(parts, remainder) : Tensor();
  return {parts.name, parts.dtype, parts.shape, std::move(tensor), remainder.take()};
}

Tensor TensorReader::read_elements(const Parts& parts, Remainder& remainder) {
  const bool is_string = parts.dtype == DType::String;
  const bool has_raw = parts.raw && (parts.raw.number > 0 || parts.count == 0);
  const bool is_typed = is_string || (!has_raw && !parts.is_external());
  const Key typed_key = tensor_proto::typed_key(parts.dtype);
  std::vector<Field> typed;
  for (const Field& field : parts.others) {
    if (is_typed && (field.key == typed_key || field.key == packed(typed_key))) {
      typed.push_back(field);
    } else if (field.key != tensor_proto::kExternal || !parts.is_external()) {
      remainder.add(field);
    }
  }
  if (parts.is_external()) {
    if (is_string) fail(parts, "holds strings, which cannot be external data");
    remainder.add_note(note::kData, note::kExternal);
    Range range = locate(parts, remainder);
    require_size(parts, range.length, parts.byte_size, "bytes of external data");
    return Tensor::from_file(parts.dtype, parts.shape, std::move(range.file), range.offset);
  }
  if (parts.location) remainder.add_note(note::kLocation, std::to_string(static_cast<int64_t>(parts.location.number)));
  if (!is_typed) return from_field(parts, parts.raw);
  if (!is_string) remainder.add_note(note::kData, note::kTyped);
  if (parts.raw) remainder.add(parts.raw);
  return from_typed_fields(parts, typed);
}

Tensor TensorReader::from_field(const Parts& parts, const Field& field) {
  require_size(parts, field.number, parts.byte_size, "bytes of data");
  if (field.in_place && field.number >= kLargeTensorBytes) {
    if (source_.file()) return Tensor::from_file(parts.dtype, parts.shape, source_.file(), field.offset);
    if (source_.owner()) return Tensor::borrowed(parts.dtype, parts.shape, {source_.owner(), field.data});
  }
  return Tensor::from_bytes(parts.dtype, parts.shape, Bytes::copy_of(source_.text(field)));
}

Tensor TensorReader::from_typed_fields(const Parts& parts, std::span<const Field> fields) {
  if (parts.dtype == DType::String) {
    require_size(parts, fields.size(), parts.count, "strings");
    std::vector<std::string> strings;
    strings.reserve(fields.size());
    for (const Field& field : fields) strings.emplace_back(source_.text(field));
    return Tensor::from_strings(parts.shape, std::move(strings));
  }
  // Floats and doubles lie as they do in raw data.
  if (wire_of(tensor_proto::typed_key(parts.dtype)) != Wire::varint) return from_field(parts, source_.merged(fields));

  std::vector<int64_t> numbers;
  for (const Field& field : fields) source_.append_varints(field, numbers);
  if (parts.dtype == DType::Bool) {
    for (int64_t& number : numbers) number = number != 0 ? 1 : 0;
  }
  const unsigned bits = tensor_proto::varint_bits(parts.dtype);
  require_size(parts, numbers.size(), bits == 8 ? parts.byte_size : parts.count, "numbers");
  return Tensor::from_bytes(parts.dtype, parts.shape, Bytes::copy_of(pack(numbers, bits)));
}

TensorReader::Range TensorReader::locate(const Parts& parts, Remainder& remainder) {
  std::string_view location;
  uint64_t offset = 0;
  std::optional<uint64_t> length;
  for (const Field& field : parts.others) {
    if (field.key != tensor_proto::kExternal) continue;
    const std::string_view key = text_in(source_, field, entry_proto::kKey);
    const std::string_view text = text_in(source_, field, entry_proto::kValue);
    if (key == "location") {
      location = text;
    } else if (key == "offset" || key == "length") {
      const char* end = text.data() + text.size();
      const auto [stop, problem] = std::from_chars(text.data(), end, key == "offset" ? offset : length.emplace());
      if (problem != std::errc() || stop != end)
        fail(parts, fmt::format("has the external {} '{}', which is not a size", key, text));
    } else if (key != "checksum" && key != "basepath") {  // These two describe the old file.
      remainder.add_note(std::string(note::kExternalKey).append(key), text);
    }
  }
  Range range{open(parts, location), offset};
  const uint64_t size = range.file->size();
  range.length = length.value_or(parts.is_readable() ? parts.byte_size : size - std::min(offset, size));
  if (offset > size || range.length > size - offset) {
    fail(parts,
         fmt::format("needs {} bytes from byte {} of '{}', which has only {}", range.length, offset, location, size));
  }
  return range;
}

std::shared_ptr<const InputFile> TensorReader::open(const Parts& parts, std::string_view location) {
  if (const auto known = files_.find(location); known != files_.end()) return known->second;
  if (location.empty()) fail(parts, "is external, but names no file");
  const auto refuse = [&](std::string_view why) {
    fail(parts, fmt::format("has its data in '{}', {}", location, why));
  };
  if (!source_.file()) refuse("so the model must be loaded from its file");
  return files_[location] = model_.files.emplace_back(open_data_file(source_.name(), location, refuse));
}

std::string TensorReader::self_contained(const Field& message, Holder holder, std::vector<std::string_view>* reads) {
  Encoder out;
  copy(out, message, holder, reads, 0);
  return out.bytes();
}

void TensorReader::copy(Encoder& out, const Field& message, Holder holder, std::vector<std::string_view>* reads,
                        int depth) {
  if (holder == Holder::Tensor) {
    copy_tensor(out, message);
    return;
  }
  if (holder == Holder::Graph && ++depth > kMaxBodyNesting) {
    source_.fail(message.offset, fmt::format("graphs nest more than {} deep", kMaxBodyNesting));
  }
  for (Fields field(source_, message); field.next();) {
    if (reads != nullptr && holder == Holder::Node && field->key == node_proto::kInput) reads->push_back(field.text());
    if (reads != nullptr && holder == Holder::Graph && field->key == graph_proto::kOutput) {
      reads->push_back(text_in(source_, *field, port_proto::kName));
    }
    const auto* nesting = std::find_if(kNestings.begin(), kNestings.end(), [&](const Nesting& each) {
      return each.outer == holder && each.key == field->key;
    });
    if (nesting == kNestings.end()) {
      out.add_copy(source_, *field);
    } else {
      out.add_message(field->key, [&] { copy(out, *field, nesting->inner, reads, depth); });
    }
  }
}

void TensorReader::copy_tensor(Encoder& out, const Field& message) {
  const Parts parts = split(message);
  if (!parts.is_external()) {
    out.add_raw(source_.text(message));
    return;
  }
  Remainder ignored(source_, {});
  const Range range = locate(parts, ignored);
  if (out.size() + range.length > kMaxModelBytes)
    fail(parts, "must move into the model's file, and is too large for it");
  for (Fields field(source_, message); field.next();) {
    if (field->key != tensor_proto::kExternal && field->key != tensor_proto::kLocation) out.add_copy(source_, *field);
  }
  std::string bytes(range.length, '\0');
  range.file->read(range.offset, bytes);
  out.add_text(tensor_proto::kRaw, bytes);
}

}  // namespace opgraft::rt::onnx
