// Puts an encoded model on the disk or in memory.
#include <utility>

#include "opgraft/error.hpp"
#include "runtime/formats/data_file.hpp"
#include "runtime/formats/onnx.hpp"
#include "runtime/formats/onnx/writer.hpp"
#include "runtime/graph/names.hpp"
#include "runtime/support/huge_pages.hpp"

namespace opgraft::rt {
namespace onnx {
namespace {

Encoded encode_to_fit(Model& model, const std::string& path, const std::string& data_name) {
  for (const External external : {External::AsNoted, External::AllLarge}) {
    Encoded encoded = encode(model, external, data_name);
    if (encoded.model.size() <= kMaxModelBytes) return encoded;
  }
  throw Error(path, "the model passes ONNX's limit of 2 GiB even without its weights");
}

template <typename Output>
void write_message(Output& file, const Encoder& message) {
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

}  // namespace
}  // namespace onnx

void write_onnx(Model& model, const std::string& path) {
  settle_names(model);
  save_with_data(model, path, [&](const std::string& data_name) -> EncodedFiles {
    onnx::Encoded encoded = onnx::encode_to_fit(model, path, data_name);
    return {[message = std::move(encoded.model)](OutputFile& file) { onnx::write_message(file, message); },
            std::move(encoded.data)};
  });
}

void serialize_onnx(Model& model, const std::function<char*(size_t size)>& allocate) {
  settle_names(model);
  const onnx::Encoder message = onnx::encode(model, onnx::External::None, "").model;
  if (message.size() > onnx::kMaxModelBytes) {
    throw Error(model.path, "the model passes ONNX's limit of 2 GiB",
                "save it to a file, which moves its weights to a data file");
  }
  OutputMemory memory{allocate(message.size())};
  prefer_huge_pages(memory.start, message.size());
  onnx::write_message(memory, message);
  check_inputs_unchanged(model);
}

}  // namespace opgraft::rt
