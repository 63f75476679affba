#include "runtime/formats/onnx/wire.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <bit>

#include "opgraft/error.hpp"

namespace opgraft::rt::onnx {
namespace {

static_assert(std::endian::native == std::endian::little, "ONNX's bytes are used as they lie");

// No ONNX message has groups, but an unknown field may be one.
constexpr auto kGroupStart = static_cast<Wire>(3);
constexpr auto kGroupEnd = static_cast<Wire>(4);

constexpr uint64_t kSmallestRead = 4096;
constexpr uint64_t kLargestReadAhead = 1U << 18U;
constexpr uint64_t kLongestHeader = uint64_t{2} * protozero::max_varint_length;

}  // namespace

Source::Source(std::shared_ptr<const InputFile> file)
    : file_(std::move(file)), name_(file_->path()), whole_{.number = file_->size()} {}

Source::Source(std::string_view bytes, std::string name, std::shared_ptr<const void> owner)
    : owner_(std::move(owner)), name_(std::move(name)), whole_{.number = bytes.size(), .data = bytes.data()} {}

const char* Source::load(uint64_t offset, uint64_t size) {
  if (size == 0) return "";
  const bool follows_on = offset >= window_offset_ && offset <= window_offset_ + window_.size();
  if (!follows_on || offset + size > window_offset_ + window_.size()) {
    // Reads grow along a run of small fields, and shrink again after skipping a large one.
    const uint64_t ahead = follows_on ? std::min<uint64_t>(2 * window_.size(), kLargestReadAhead) : 0;
    const uint64_t length = std::min(std::max({size, ahead, kSmallestRead}), whole_.number - offset);
    char* block = blocks_.emplace_back(std::make_unique_for_overwrite<char[]>(length)).get();
    file_->read(offset, {block, length});
    window_ = {block, length};
    window_offset_ = offset;
  }
  return window_.data() + (offset - window_offset_);
}

Field Source::merged(std::span<const Field> parts) {
  if (parts.size() <= 1) return parts.empty() ? Field{} : parts.front();
  Field whole{.key = parts.front().key, .in_place = false, .offset = parts.front().offset};
  for (const Field& part : parts) whole.number += part.number;
  char* end = blocks_.emplace_back(std::make_unique_for_overwrite<char[]>(whole.number)).get();
  whole.data = end;
  for (const Field& part : parts) end = std::copy_n(text(part).data(), part.number, end);
  return whole;
}

void Source::append_varints(const Field& field, std::vector<int64_t>& numbers) {
  if (wire_of(field.key) == Wire::varint) {
    numbers.push_back(static_cast<int64_t>(field.number));
    return;
  }
  const char* next = text(field).data();
  const char* end = next + field.number;
  try {
    while (next != end) numbers.push_back(static_cast<int64_t>(protozero::decode_varint(&next, end)));
  } catch (const protozero::exception&) {
    fail_malformed(field.offset, "a list holds a broken number");
  }
}

void Source::fail(uint64_t offset, std::string_view message) const {
  throw Error(name_, fmt::format("{} (at byte {})", message, offset));
}

void Source::fail_malformed(uint64_t offset, std::string_view cause) const {
  fail(offset, fmt::format("not a valid ONNX model: {}", cause));
}

bool Fields::next() {
  if (position_ == message_.number) return false;
  read_field();
  if (wire_of(field_.key) == kGroupStart) read_group();
  if (wire_of(field_.key) == kGroupEnd) source_.fail_malformed(field_.offset, "a group ends that never began");
  return true;
}

void Fields::read_field() {
  const uint64_t offset = message_.offset + position_;
  const uint64_t left = message_.number - position_;
  const uint64_t readable = std::min(left, kLongestHeader);
  const char* start = message_.data != nullptr ? message_.data + position_ : source_.load(offset, readable);
  const char* next = start;
  uint64_t key = 0;
  uint64_t number = 0;
  try {
    key = protozero::decode_varint(&next, start + readable);
    const Wire wire = wire_of(static_cast<Key>(key));
    if (wire == Wire::varint || wire == Wire::length_delimited)
      number = protozero::decode_varint(&next, start + readable);
  } catch (const protozero::exception&) {
    source_.fail_malformed(offset, "a number is cut short or too long");
  }
  const Wire wire = wire_of(static_cast<Key>(key));
  if (key > UINT32_MAX || number_of(static_cast<Key>(key)) == 0 || wire > Wire::fixed32) {
    source_.fail_malformed(offset, "this is not the start of a field");
  }
  if (wire == Wire::fixed32) number = sizeof(uint32_t);
  if (wire == Wire::fixed64) number = sizeof(uint64_t);

  const auto header = static_cast<uint64_t>(next - start);
  const uint64_t size = wire == Wire::varint ? 0 : number;
  if (size > left - header) {
    const bool is_last = offset + left == source_.whole().number;
    source_.fail_malformed(offset, fmt::format("a field needs {} bytes, but {} has only {} more", size,
                                               is_last ? "the file" : "its message", left - header));
  }
  field_ = {.key = static_cast<Key>(key), .in_place = message_.in_place, .number = number, .offset = offset + header};
  if (message_.data != nullptr) {
    field_.data = next;
  } else if (size <= kSmallestRead) {
    field_.data = source_.load(field_.offset, size);
  }
  position_ += header + size;
}

/// Makes the field's contents everything up to and including the key that closes it.
void Fields::read_group() {
  Field group = field_;
  const uint64_t start = position_;
  for (uint64_t depth = 1; depth > 0;) {
    read_field();
    if (wire_of(field_.key) == kGroupStart) ++depth;
    if (wire_of(field_.key) == kGroupEnd) --depth;
  }
  group.number = position_ - start;
  if (message_.data == nullptr) group.data = nullptr;
  field_ = group;
}

std::string_view text_in(Source& source, const Field& message, Key key) {
  std::string_view text;
  for (Fields field(source, message); field.next();) {
    if (field->key == key) text = field.text();
  }
  return text;
}

void Encoder::add_tensor_bytes(Key key, const Tensor& tensor) {
  add_number(key, tensor.byte_size());
  if (tensor.byte_size() < kLargeTensorBytes) {
    add_raw(tensor.bytes().view());
    return;
  }
  holes_.push_back({bytes_.size(), tensor});
  hole_bytes_ += tensor.byte_size();
}

void Encoder::add_copy(Source& source, const Field& field) {
  add_varint(field.key);
  const Wire wire = wire_of(field.key);
  if (wire == Wire::varint || wire == Wire::length_delimited) add_varint(field.number);
  if (wire != Wire::varint) add_raw(source.text(field));
}

/// One byte was left for the length. A longer length moves the contents, once for each level of nesting.
void Encoder::close(const Start& start) {
  std::array<char, protozero::max_varint_length> length{};
  const auto count = static_cast<size_t>(protozero::add_varint_to_buffer(length.data(), size() - start.size));
  bytes_[start.position - 1] = length[0];
  if (count == 1) return;
  bytes_.insert(start.position, &length[1], count - 1);
  for (size_t i = start.holes; i < holes_.size(); ++i) holes_[i].position += count - 1;
}

}  // namespace opgraft::rt::onnx
