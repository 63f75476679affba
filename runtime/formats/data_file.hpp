// For the formats in which a model names a file of weights that lies beside it.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "runtime/formats/weights.hpp"

namespace opgraft::rt {

/// Opens a file that a model names, if it is within the model's folder. Otherwise calls `refuse`, which must throw,
/// with a clause such as "which is outside the model's folder".
std::shared_ptr<const InputFile> open_data_file(const std::string& model_path, std::string_view location,
                                                const std::function<void(std::string_view why)>& refuse);

struct EncodedFiles {
  std::function<void(OutputFile&)> write_model;
  /// Without any, no data file is written.
  std::vector<PlacedTensor> data;
};

/// Given what the model is to call its data file.
using EncodeFiles = std::function<EncodedFiles(const std::string& data_name)>;

/// At every moment the model under `path` is whole, the old or the new, and so is the data file that it names.
void save_with_data(const Model& model, const std::string& path, const EncodeFiles& encode);

/// For a format whose data file has one possible name. The old pair steps aside, as `NAME.old.*`, before the new one
/// takes its place, so that a killed process loses neither file and never leaves a model with another's weights.
void save_with_fixed_data(const Model& model, const std::string& path, const std::string& data_path,
                          const EncodedFiles& encoded);

}  // namespace opgraft::rt
