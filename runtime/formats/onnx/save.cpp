// Puts an encoded model on the disk. At every moment the model under the output's name is whole, the old or the new,
// and so is the data file that it names.
#include <fmt/core.h>

#include <filesystem>

#include "opgraft/error.hpp"
#include "runtime/formats/onnx.hpp"
#include "runtime/formats/onnx/writer.hpp"
#include "runtime/graph/names.hpp"

namespace opgraft::rt {
namespace onnx {
namespace {

namespace fs = std::filesystem;

bool is_taken(const std::string& path) {
  std::error_code unknown;
  return fs::exists(fs::symlink_status(path, unknown));
}

/// `OUT.1.data`, or the next that does not exist.
std::string free_data_path(const std::string& path) {
  for (int number = 1;; ++number) {
    std::string candidate = fmt::format("{}.{}.data", path, number);
    if (!is_taken(candidate)) return candidate;
  }
}

/// The input's data is never replaced, since other models may share it. Saving over the input replaces no data at all.
std::string data_path_for(const Model& model, const std::string& path) {
  const std::string usual = path + ".data";
  const bool must_stay = is_taken(usual) && (is_input_file(model, usual) || is_input_file(model, path));
  return must_stay ? free_data_path(path) : usual;
}

Encoded encode_to_fit(Model& model, const std::string& path, const std::string& data_path) {
  for (const External external : {External::AsNoted, External::AllLarge}) {
    Encoded encoded = encode(model, external, fs::path(data_path).filename().native());
    if (encoded.model.size() <= kMaxModelBytes) return encoded;
  }
  throw Error(path, "the model passes ONNX's limit of 2 GiB even without its weights");
}

void write_message(OutputFile& file, const Encoder& message) {
  const std::string_view bytes = message.bytes();
  std::vector<PlacedTensor> tensors;
  size_t done = 0;
  uint64_t offset = 0;
  for (const auto& [position, tensor] : message.holes()) {
    file.write_at(offset, bytes.substr(done, position - done));
    offset += position - done;
    done = position;
    tensors.push_back({offset, tensor});
    offset += tensor.byte_size();
  }
  file.write_at(offset, bytes.substr(done));
  write_tensors(file, tensors);
}

/// Writes a model and a data file that no existing model names. Links are replaced and not followed, because the two
/// must end up side by side.
void write_pair(const Model& model, const Encoded& encoded, const std::string& path, const std::string& data_path) {
  OutputFile file(path, OutputFile::Link::Replace);
  OutputFile data(data_path, OutputFile::Link::Replace);
  // Weights are as private as their model.
  std::error_code ignored;
  const fs::file_status old = fs::status(path, ignored);
  if (fs::exists(old)) data.set_permissions(static_cast<unsigned>(old.permissions()));
  write_message(file, encoded.model);
  write_tensors(data, encoded.data);
  check_inputs_unchanged(model);
  if (fs::exists(old)) {
    data.sync();
    file.sync();
  }
  data.commit();
  try {
    file.commit();
  } catch (const Error&) {
    fs::remove(data_path, ignored);
    throw;
  }
}

/// Two files cannot be replaced at once. So the new model first names its data by a free name, and only then, when
/// nothing needs the old data, by the usual one.
void replace_pair(Model& model, const Encoded& encoded, const std::string& path, const std::string& data_path) {
  OutputFile file(path, OutputFile::Link::Replace);
  write_message(file, encoded.model);
  file.sync();
  const std::string interim = free_data_path(path);
  write_pair(model, encode_to_fit(model, path, interim), path, interim);

  // The output is whole from here on, and keeps the free name on a file system that has no hard links.
  std::error_code problem;
  fs::remove(data_path, problem);
  fs::create_hard_link(interim, data_path, problem);
  if (problem) return;
  file.commit();
  fs::remove(interim, problem);
}

}  // namespace
}  // namespace onnx

void write_onnx(Model& model, const std::string& path) {
  settle_names(model);
  const std::string data_path = onnx::data_path_for(model, path);
  const onnx::Encoded encoded = onnx::encode_to_fit(model, path, data_path);
  if (encoded.data.empty()) {
    OutputFile file(path);
    onnx::write_message(file, encoded.model);
    check_inputs_unchanged(model);
    file.commit();
  } else if (onnx::is_taken(path) && onnx::is_taken(data_path)) {
    onnx::replace_pair(model, encoded, path, data_path);
  } else {
    onnx::write_pair(model, encoded, path, data_path);
  }
}

std::string serialize_onnx(Model& model) {
  settle_names(model);
  const onnx::Encoder message = onnx::encode(model, onnx::External::None, "").model;
  if (message.size() > onnx::kMaxModelBytes) {
    throw Error(model.path, "the model passes ONNX's limit of 2 GiB",
                "save it to a file, which moves its weights to a data file");
  }
  std::string bytes;
  bytes.reserve(message.size());
  size_t done = 0;
  for (const auto& [position, tensor] : message.holes()) {
    bytes.append(message.bytes(), done, position - done);
    done = position;
    tensor.stream([&](std::string_view piece) { bytes.append(piece); });
  }
  bytes.append(message.bytes(), done);
  check_inputs_unchanged(model);
  return bytes;
}

}  // namespace opgraft::rt
