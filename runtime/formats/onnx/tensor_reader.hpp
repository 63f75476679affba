#pragma once

#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/formats/onnx/parts.hpp"

namespace opgraft::rt::onnx {

struct TensorMessage {
  /// Not a field if the tensor has no name.
  Field name;
  DType dtype = DType::Unknown;
  Shape shape;
  /// No tensor for a segment of one or an unknown element type, which can only be copied.
  Tensor tensor;
  Notes notes;
};

/// Reads TensorProtos, and opens the data files that they name.
class TensorReader {
 public:
  /// The kinds of message that may hold tensors.
  enum class Holder : uint8_t { Tensor, Sparse, Attribute, Node, Graph, Training };

  TensorReader(Source& source, Model& model) : source_(source), model_(model) {}

  TensorMessage read(const Field& message);
  /// A message that is kept as bytes, with its external data moved into it so that it depends on no file.
  /// Adds the names of the values that it reads to `reads`, if that is given.
  std::string self_contained(const Field& message, Holder holder, std::vector<std::string_view>* reads = nullptr);

  bool found_external_data() const { return !files_.empty(); }

 private:
  struct Parts;
  struct Range {
    std::shared_ptr<const InputFile> file;
    uint64_t offset = 0;
    uint64_t length = 0;
  };

  Parts split(const Field& message);
  Tensor read_elements(const Parts& parts, Remainder& remainder);
  Tensor from_field(const Parts& parts, const Field& field);
  Tensor from_typed_fields(const Parts& parts, std::span<const Field> fields);
  Range locate(const Parts& parts, Remainder& remainder);
  std::shared_ptr<const InputFile> open(const Parts& parts, std::string_view location);
  void copy(Encoder& out, const Field& message, Holder holder, std::vector<std::string_view>* reads, int depth);
  void copy_tensor(Encoder& out, const Field& message);
  void require_size(const Parts& parts, uint64_t found, uint64_t needed, std::string_view unit) const;
  [[noreturn]] void fail(const Parts& parts, std::string_view problem) const;

  Source& source_;
  Model& model_;
  std::map<std::string_view, std::shared_ptr<const InputFile>> files_;
};

}  // namespace opgraft::rt::onnx
