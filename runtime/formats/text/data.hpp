// The data file of a .graph file: tensors' bytes, an index of them, and a footer. The text names each by a hash of
// its bytes, so that a diff shows which weights changed and no others, and the wrong data file is noticed.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "runtime/formats/weights.hpp"

namespace opgraft::rt::text {

/// From a hash and a size to an offset.
using DataIndex = std::map<std::pair<uint64_t, uint64_t>, uint64_t>;

class DataWriter {
 public:
  /// Gives its key. Equal bytes are stored once.
  std::string add(const Tensor& tensor);
  /// All of the file, or nothing if nothing was added.
  std::vector<PlacedTensor> finish();

 private:
  DataIndex index_;
  std::vector<PlacedTensor> tensors_;
  uint64_t end_ = 0;
};

class DataReader {
 public:
  explicit DataReader(std::shared_ptr<const InputFile> file);

  const std::string& path() const { return file_->path(); }
  /// None unless the file has bytes with this key, as many as the type needs.
  std::optional<Tensor> find(std::string_view key, DType dtype, const Shape& shape) const;

 private:
  std::shared_ptr<const InputFile> file_;
  DataIndex index_;
};

}  // namespace opgraft::rt::text
