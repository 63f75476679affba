#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <string_view>

#include "opgraft/error.hpp"
#include "opgraft/graph.hpp"

namespace opgraft {

/// A call that is wrong whatever the files hold: an unknown file ending, the name of a rule that is not loaded.
class UsageError : public Error {
 public:
  using Error::Error;
};

struct TextOptions {
  /// Infers and shows the type of every value.
  bool types = false;
  /// Leaves out node names, notes and the elements of weights.
  bool brief = false;
};

/// A model in memory. Its large weights stay in their files, which must not change while it lives.
class Model {
 public:
  /// Empty, for a `Builder` to fill.
  Model();
  /// The format follows the file's ending.
  static Model load(const std::string& path);
  /// From the bytes of an ONNX file without external data. `name` stands for it in messages. The bytes are copied,
  /// unless an `owner` keeps them alive and unchanged.
  static Model from_onnx(std::string_view bytes, const std::string& name = "<model>",
                         std::shared_ptr<const void> owner = nullptr);
  explicit Model(std::unique_ptr<rt::Model> graph);
  Model(Model&& other) noexcept;
  Model& operator=(Model&& other) noexcept;
  ~Model();

  /// The format follows the file's ending. The file appears whole or not at all, and may be the one that was loaded.
  void save(const std::string& path);
  /// Throws `UsageError` if no format that can be written has this ending.
  static void check_ending(const std::string& path);

  /// The bytes of an ONNX file with the weights inside.
  std::string to_onnx();
  /// The same, into the memory that `allocate` gives for their number.
  void to_onnx(const std::function<char*(size_t size)>& allocate);

  /// The main graph. Views stay valid when the model is moved.
  Graph graph() const;

  /// As in a `.graph` file, with `?` for the elements of large tensors.
  std::string text(TextOptions options = {});

  /// How many nodes each op has, in bodies and functions too.
  std::map<std::string, size_t> op_counts() const;

  rt::Model& internal() const { return *graph_; }

 private:
  std::unique_ptr<rt::Model> graph_;
};

}  // namespace opgraft
