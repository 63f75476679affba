#include "runtime/formats/data_file.hpp"

#include <fmt/core.h>

#include <filesystem>

#include "opgraft/error.hpp"

namespace opgraft::rt {
namespace {

namespace fs = std::filesystem;

bool leaves_folder(const fs::path& relative) { return relative.empty() || *relative.begin() == ".."; }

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

/// A model and its data, written but not yet in place. Links are replaced and not followed, because the two must end
/// up side by side.
class Pair {
 public:
  Pair(const Model& model, const EncodedFiles& encoded, const std::string& path, const std::string& data_path)
      : file_(path, OutputFile::Link::Replace), data_(data_path, OutputFile::Link::Replace) {
    // Weights are as private as their model.
    std::error_code missing;
    const fs::file_status old = fs::status(path, missing);
    if (fs::exists(old)) data_.set_permissions(static_cast<unsigned>(old.permissions()));
    encoded.write_model(file_);
    write_tensors(data_, encoded.data);
    check_inputs_unchanged(model);
    if (fs::exists(old)) {
      data_.sync();
      file_.sync();
    }
  }

  /// No model may be using the data file's name.
  void commit() {
    data_.commit();
    try {
      file_.commit();
    } catch (const Error&) {
      std::error_code ignored;
      fs::remove(data_.path(), ignored);
      throw;
    }
  }

 private:
  OutputFile file_;
  OutputFile data_;
};

/// `NAME.old.EXTENSION`, with as many `.old` as it takes to be free.
fs::path name_aside(fs::path path) {
  const std::string extension = path.extension();
  while (is_taken(path)) path.replace_extension(".old" + extension);
  return path;
}

/// Two files cannot be replaced at once. So the new model first names its data by a free name, and only then, when
/// nothing needs the old data, by the usual one.
void replace_pair(const Model& model, const EncodeFiles& encode, const EncodedFiles& encoded, const std::string& path,
                  const std::string& data_path) {
  OutputFile file(path, OutputFile::Link::Replace);
  encoded.write_model(file);
  file.sync();
  const std::string interim = free_data_path(path);
  Pair(model, encode(fs::path(interim).filename()), path, interim).commit();

  // The output is whole from here on. If the rest fails, as it does without hard links, the data keeps the free name.
  std::error_code problem;
  fs::remove(data_path, problem);
  fs::create_hard_link(interim, data_path, problem);
  if (problem) return;
  try {
    file.commit();
    fs::remove(interim, problem);
  } catch (const Error&) {
    fs::remove(data_path, problem);
  }
}

}  // namespace

std::shared_ptr<const InputFile> open_data_file(const std::string& model_path, std::string_view location,
                                                const std::function<void(std::string_view why)>& refuse) {
  const fs::path relative = fs::path(location).lexically_normal();
  if (location.find('\0') != std::string_view::npos) refuse("which is no file's name");
  if (relative.is_absolute() || leaves_folder(relative)) refuse("which is outside the model's folder");

  std::error_code problem;
  const auto resolve = [&](const fs::path& path) {
    fs::path real = fs::canonical(path, problem);
    if (problem) refuse("which cannot be read: " + problem.message());
    return real;
  };
  const fs::path model = model_path;
  const fs::path folder = model.has_parent_path() ? model.parent_path() : ".";
  const fs::path real = resolve(folder / relative);
  // In the Hugging Face cache the model and its data are both links into one other folder.
  if (leaves_folder(real.lexically_relative(resolve(folder))) &&
      leaves_folder(real.lexically_relative(resolve(model).parent_path()))) {
    refuse("which links to a file outside the model's folder");
  }
  if (!fs::is_regular_file(real, problem)) refuse("which is not a file");
  return InputFile::open(real);
}

void save_with_data(const Model& model, const std::string& path, const EncodeFiles& encode) {
  const std::string data_path = data_path_for(model, path);
  const EncodedFiles encoded = encode(fs::path(data_path).filename());
  if (encoded.data.empty()) {
    OutputFile file(path);
    encoded.write_model(file);
    check_inputs_unchanged(model);
    file.commit();
  } else if (is_taken(data_path)) {
    replace_pair(model, encode, encoded, path, data_path);
  } else {
    Pair(model, encoded, path, data_path).commit();
  }
}

void save_with_fixed_data(const Model& model, const std::string& path, const std::string& data_path,
                          const EncodedFiles& encoded) {
  std::error_code problem;
  if (is_input_file(model, data_path) && !is_input_file(model, path) && !fs::is_symlink(data_path, problem)) {
    throw Error(data_path, "cannot write: it holds the input's weights");
  }
  Pair pair(model, encoded, path, data_path);
  std::vector<std::pair<fs::path, fs::path>> moved;
  try {
    for (const std::string& old : {path, data_path}) {
      if (!is_taken(old)) continue;
      const fs::path aside = name_aside(old);
      fs::rename(old, aside, problem);
      if (problem) throw Error(old, "cannot write: " + problem.message());
      moved.emplace_back(old, aside);
    }
    pair.commit();
  } catch (const Error&) {
    for (auto each = moved.rbegin(); each != moved.rend(); ++each) fs::rename(each->second, each->first, problem);
    throw;
  }
  for (const auto& [old, aside] : moved) fs::remove(aside, problem);
}

}  // namespace opgraft::rt
