// Protobuf's wire format, for messages whose large fields stay on disk. protozero's own reader and writer need a whole
// message in memory, so only its varints are used.
#pragma once

#include <memory>
#include <protozero/buffer_string.hpp>
#include <protozero/varint.hpp>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/formats/onnx/schema.hpp"
#include "runtime/support/file.hpp"
#include "runtime/tensor/tensor.hpp"

namespace opgraft::rt::onnx {

struct Field {
  Key key = 0;
  /// False for a message that was merged from several, whose `offset` only serves messages.
  bool in_place = true;
  /// The value of a varint; the size in bytes of anything else.
  uint64_t number = 0;
  /// Where its contents start.
  uint64_t offset = 0;
  /// Its contents, or null if they have not been read.
  const char* data = nullptr;

  explicit operator bool() const { return key != 0; }
};

/// The bytes of a model, read as they are asked for. Views of them last as long as this does.
class Source {
 public:
  explicit Source(std::shared_ptr<const InputFile> file);
  Source(std::string_view bytes, std::string name, std::shared_ptr<const void> owner = nullptr);

  const std::string& name() const { return name_; }
  /// Null for bytes in memory.
  const std::shared_ptr<const InputFile>& file() const { return file_; }
  /// What keeps bytes in memory alive, if anything does.
  const std::shared_ptr<const void>& owner() const { return owner_; }
  const Field& whole() const { return whole_; }

  std::string_view text(const Field& field) {
    return {field.data != nullptr ? field.data : load(field.offset, field.number), field.number};
  }
  const char* load(uint64_t offset, uint64_t size);
  /// The one message that several occurrences of a field stand for; no field for none.
  Field merged(std::span<const Field> parts);
  /// Appends one varint, or each of a packed field's.
  void append_varints(const Field& field, std::vector<int64_t>& numbers);

  [[noreturn]] void fail(uint64_t offset, std::string_view message) const;
  [[noreturn]] void fail_malformed(uint64_t offset, std::string_view cause) const;

 private:
  std::shared_ptr<const InputFile> file_;
  std::shared_ptr<const void> owner_;
  std::string name_;
  Field whole_;
  std::vector<std::unique_ptr<char[]>> blocks_;
  std::string_view window_;
  uint64_t window_offset_ = 0;
};

/// The fields of one message, in order: `for (Fields field(source, message); field.next();)`.
class Fields {
 public:
  Fields(Source& source, const Field& message) : source_(source), message_(message) {}

  bool next();
  const Field& operator*() const { return field_; }
  const Field* operator->() const { return &field_; }
  std::string_view text() const { return source_.text(field_); }

 private:
  void read_field();
  void read_group();

  Source& source_;
  Field message_;
  uint64_t position_ = 0;
  Field field_;
};

/// The last text field with this key, or "".
std::string_view text_in(Source& source, const Field& message, Key key);

/// Builds a message. The bytes of large tensors are left out as holes, so its size is known before any is read.
class Encoder {
 public:
  struct Hole {
    /// How many of `bytes()` come before it.
    size_t position;
    Tensor tensor;
  };

  void add_varint(uint64_t number) { protozero::add_varint_to_buffer(&bytes_, number); }
  void add_raw(std::string_view bytes) { bytes_.append(bytes); }
  void add_number(Key key, uint64_t number) {
    add_varint(key);
    add_varint(number);
  }
  void add_text(Key key, std::string_view text) {
    add_number(key, text.size());
    add_raw(text);
  }
  void add_tensor_bytes(Key key, const Tensor& tensor);
  void add_copy(Source& source, const Field& field);

  /// A field whose contents `fill` adds.
  template <typename Fill>
  void add_message(Key key, Fill fill) {
    add_number(key, 0);
    const Start start{bytes_.size(), size(), holes_.size()};
    fill();
    close(start);
  }

  /// With the holes filled.
  uint64_t size() const { return bytes_.size() + hole_bytes_; }
  const std::string& bytes() const { return bytes_; }
  const std::vector<Hole>& holes() const { return holes_; }

 private:
  struct Start {
    size_t position;
    uint64_t size;
    size_t holes;
  };
  void close(const Start& start);

  std::string bytes_;
  std::vector<Hole> holes_;
  uint64_t hole_bytes_ = 0;
};

}  // namespace opgraft::rt::onnx
