#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/support/file.hpp"
#include "runtime/tensor/tensor.hpp"

namespace opgraft::rt::kaldi {

/// The most bytes in a token, a name or a number.
constexpr size_t kMaxWordSize = 1024;

/// Reads the values that Kaldi's files are made of, in whichever of the two encodings the file has.
class Scanner {
 public:
  struct Position {
    uint64_t offset = 0;
    int line = 1;
  };

  explicit Scanner(std::shared_ptr<const InputFile> file);

  /// Where the value that was read last begins.
  Position position() const { return start_; }
  /// Throws `Error`, with the line in a text file and the byte offset in a binary one.
  [[noreturn]] void fail(Position position, const std::string& message, std::string hint = {}) const;
  [[noreturn]] void fail(const std::string& message, std::string hint = {}) const;
  /// What a file that is cut off from here on is said to end in: "component 'l1.fc'".
  void enter(std::string part) { part_ = std::move(part); }
  bool at_end();

  std::string word();
  void expect(std::string_view token);
  /// Up to the next line break, without the white space at its end.
  std::string line();
  bool boolean();
  int32_t integer();
  double real();
  std::vector<int64_t> integers();
  /// These two give f32, whatever the file holds.
  Tensor vector() { return array(1); }
  Tensor matrix() { return array(2); }

  /// Passes over the values before the next `<Token>`.
  void skip_values();
  void skip_past(std::string_view token);

 private:
  static constexpr int kEnd = -1;

  int peek(size_t ahead = 0);
  char take();
  void skip_space();
  void need(uint64_t count, uint64_t size) const;
  [[noreturn]] void fail_at_end() const;
  template <typename Number>
  Number raw();
  template <typename Number>
  Number spelled(const std::string& text) const;
  Tensor array(size_t rank);
  Tensor binary_array();
  Tensor text_array(size_t rank);

  std::shared_ptr<const InputFile> file_;
  bool binary_ = false;
  Position next_;
  Position start_;
  std::string part_ = "its header";
  std::string window_;
  uint64_t window_offset_ = 0;
};

}  // namespace opgraft::rt::kaldi
