#include "opgraft/model.hpp"

#include <algorithm>

#include "opgraft/apply.hpp"
#include "runtime/formats/kaldi.hpp"
#include "runtime/formats/mxnet.hpp"
#include "runtime/formats/onnx.hpp"
#include "runtime/formats/openvino.hpp"
#include "runtime/formats/text.hpp"
#include "runtime/graph/model.hpp"

namespace opgraft {
namespace {

struct Format {
  std::string_view ending;
  std::unique_ptr<rt::Model> (*read)(const std::string& path);
  void (*write)(rt::Model& model, const std::string& path);
};

constexpr Format kFormats[] = {
    {".onnx", rt::read_onnx, rt::write_onnx},  {".xml", rt::read_openvino, rt::write_openvino},
    {".graph", rt::read_text, rt::write_text}, {".mdl", rt::read_kaldi, nullptr},
    {".raw", rt::read_kaldi, nullptr},         {".txt", rt::read_kaldi, nullptr},
    {".json", rt::read_mxnet, nullptr},        {".params", rt::read_mxnet, nullptr},
};

const Format& format_of(const std::string& path, bool to_write) {
  std::string lower = path;
  std::transform(lower.begin(), lower.end(), lower.begin(), [](unsigned char c) { return std::tolower(c); });
  std::string endings;
  for (const Format& format : kFormats) {
    if (to_write && format.write == nullptr) continue;
    if (lower.ends_with(format.ending)) return format;
    endings.append(endings.empty() ? "" : ", ").append(format.ending);
  }
  if (to_write) throw UsageError(path, "no format that can be written has this ending", "the endings are " + endings);
  throw Error(path, "no format that can be read has this ending", "the endings are " + endings);
}

}  // namespace

Model Model::load(const std::string& path) { return Model(format_of(path, false).read(path)); }

Model Model::from_onnx(std::string_view bytes, const std::string& name, std::shared_ptr<const void> owner) {
  return Model(rt::parse_onnx(bytes, name, std::move(owner)));
}

Model::Model() : graph_(std::make_unique<rt::Model>()) { (*graph_)[rt::Model::kMain].name = "main"; }
Model::Model(std::unique_ptr<rt::Model> graph) : graph_(std::move(graph)) {}
Model::Model(Model&& other) noexcept = default;
Model& Model::operator=(Model&& other) noexcept = default;
Model::~Model() = default;

void Model::save(const std::string& path) { format_of(path, true).write(*graph_, path); }

void Model::check_ending(const std::string& path) { format_of(path, true); }

std::string Model::to_onnx() {
  std::string bytes;
  to_onnx([&](size_t size) {
    bytes.resize(size);
    return bytes.data();
  });
  return bytes;
}

void Model::to_onnx(const std::function<char*(size_t size)>& allocate) { rt::serialize_onnx(*graph_, allocate); }

Graph Model::graph() const { return {*graph_, rt::Model::kMain.index}; }

std::string Model::text(TextOptions options) {
  if (options.types) infer_types(*this);
  return rt::show_text(*graph_, {options.types, options.brief});
}

std::map<std::string, size_t> Model::op_counts() const {
  const rt::Model& model = *graph_;
  std::vector<size_t> by_id(model.op_count());
  for (rt::NodeId node{0}; node.index < model.node_count(); ++node.index)
    by_id[model[node].op.index] += model[node].alive ? 1 : 0;
  std::map<std::string, size_t> counts;
  for (rt::OpId op{0}; op.index < model.op_count(); ++op.index) {
    if (op != rt::Model::kSink && by_id[op.index] > 0) counts[model[op].full_name()] += by_id[op.index];
  }
  return counts;
}

}  // namespace opgraft
