// The libFuzzer targets, one for each parser; OPGRAFT_FUZZ names the one to run. Bad input may throw `Error`. Any
// other exception is a finding, and so is an output that does not read back the same.
#include <fmt/core.h>
#include <unistd.h>

#include <cstdlib>
#include <filesystem>
#include <map>

#include "lang/format.hpp"
#include "opgraft/apply.hpp"
#include "opgraft/test.hpp"
#include "runtime/formats/npz.hpp"
#include "runtime/support/file.hpp"

namespace opgraft {
namespace {

namespace fs = std::filesystem;

const fs::path& scratch() {
  static const fs::path folder = fs::temp_directory_path() / fmt::format("opgraft-fuzz-{}", getpid());
  return folder;
}

std::string put(std::string_view name, std::string_view bytes) {
  std::string path = scratch() / name;
  write_file(path, bytes);
  return path;
}

/// For a format of two files, the input is the text, a zero byte, then the weights.
std::string put_pair(std::string_view text_name, std::string_view weights_name, std::string_view bytes) {
  const size_t zero = bytes.find('\0');
  if (zero != std::string_view::npos) put(weights_name, bytes.substr(zero + 1));
  return put(text_name, bytes.substr(0, zero));
}

/// For work on our own output.
template <typename Work>
std::string without_error(Work work) {
  try {
    return work();
  } catch (const Error& error) {
    throw std::logic_error(fmt::format("the output is refused: {}", error.what()));
  }
}

void require_same(const std::string& first, const std::string& second) {
  if (first != second) throw std::logic_error(fmt::format("the output changed from\n{}\nto\n{}", first, second));
}

void require_round_trip(Model& model, const std::string& name) {
  const std::string path = scratch() / name;
  const auto save_again = [&] {
    Model again = Model::load(path);
    fs::remove(path);
    fs::remove(path + ".data");
    fs::remove(scratch() / "out.bin");
    again.save(path);
    return read_file(path);
  };
  model.save(path);
  // An IR may list a tensor's names in two places that disagree, and the next save settles their order.
  const std::string first = name.ends_with(".xml") ? without_error(save_again) : read_file(path);
  require_same(first, without_error(save_again));
}

/// Without an `output`, the format has no writer, or is text.
void fuzz_model(const std::string& path, const std::string& output = {}) {
  // Writing text compiles the op table, which takes as long as a hundred other inputs.
  constexpr size_t kInputsPerText = 32;
  static const Rules no_rules = Rules::load({});
  Model model = Model::load(path);
  if (!output.empty()) require_round_trip(model, output);
  if (std::hash<std::string>()(read_file(path)) % kInputsPerText == 0) {
    require_round_trip(model, "out.graph");
  }
  apply(model, no_rules);
}

void fuzz_rules(std::string_view bytes) {
  const std::string formatted = lang::format_source({"in.rules", std::string(bytes)});
  require_same(formatted, without_error([&] { return lang::format_source({"out.rules", formatted}); }));
  // Checking compiles the op table, which takes as long as parsing a hundred inputs.
  constexpr size_t kInputsPerCheck = 8;
  if (std::hash<std::string_view>()(bytes) % kInputsPerCheck != 0) return;
  const std::string path = put("in.rules", bytes);
  run_tests(path);
  check_rules(path);
}

using Target = void (*)(std::string_view bytes);

Target chosen_target() {
  const std::map<std::string_view, Target> targets = {
      {"rules", fuzz_rules},
      {"graph", [](auto bytes) { fuzz_model(put_pair("in.graph", "in.graph.data", bytes)); }},
      {"onnx", [](auto bytes) { fuzz_model(put("in.onnx", bytes), "out.onnx"); }},
      {"ir", [](auto bytes) { fuzz_model(put_pair("in.xml", "in.bin", bytes), "out.xml"); }},
      {"kaldi", [](auto bytes) { fuzz_model(put("in.raw", bytes)); }},
      {"mxnet", [](auto bytes) { fuzz_model(put_pair("in-symbol.json", "in-0000.params", bytes)); }},
      {"npz", [](auto bytes) { rt::read_npz(put("in.npz", bytes)); }},
  };
  const char* name = std::getenv("OPGRAFT_FUZZ");
  const auto found = targets.find(name != nullptr ? name : "");
  if (found == targets.end()) throw std::invalid_argument("OPGRAFT_FUZZ names no target");
  return found->second;
}

}  // namespace
}  // namespace opgraft

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's name
extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  static const opgraft::Target target = opgraft::chosen_target();
  std::filesystem::create_directory(opgraft::scratch());
  try {
    target({data, size});
  } catch (const opgraft::Error& error) {
    if (error.diagnostics().empty()) throw;
  }
  std::filesystem::remove_all(opgraft::scratch());
  return 0;
}
