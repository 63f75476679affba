// What the formats that keep weights in files have in common.
#pragma once

#include <span>
#include <string>

#include "runtime/graph/model.hpp"
#include "runtime/support/file.hpp"

namespace opgraft::rt {

struct PlacedTensor {
  uint64_t offset = 0;
  Tensor tensor;
};

/// Room for a whole model, written as a file would be.
struct OutputMemory {
  char* start = nullptr;

  void write_at(uint64_t offset, std::string_view bytes) const { bytes.copy(start + offset, bytes.size()); }
};

/// Copies or computes the tensors on several cores, with no more in memory at once than the largest needs.
void write_tensors(OutputFile& file, std::span<const PlacedTensor> tensors);
void write_tensors(const OutputMemory& memory, std::span<const PlacedTensor> tensors);

/// Throws if a file that the model's tensors lie in has changed, so that what was copied from it cannot be trusted.
void check_inputs_unchanged(const Model& model);

/// Whether `path` leads to one of the files that the model was read from.
bool is_input_file(const Model& model, const std::string& path);

}  // namespace opgraft::rt
