#include "runtime/formats/kaldi/scanner.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <bit>
#include <type_traits>

#include "opgraft/error.hpp"
#include "runtime/support/number.hpp"
#include "runtime/support/utf8.hpp"

namespace opgraft::rt::kaldi {
namespace {

constexpr uint64_t kWindowSize = 16384;

bool is_space(int byte) { return byte == ' ' || (byte >= '\t' && byte <= '\r'); }

}  // namespace

Scanner::Scanner(std::shared_ptr<const InputFile> file) : file_(std::move(file)) {
  binary_ = peek() == 0 && peek(1) == 'B';
  if (binary_) next_.offset = 2;
  if (window_.starts_with(kByteOrderMark)) next_.offset = kByteOrderMark.size();
}

void Scanner::fail(Position position, const std::string& message, std::string hint) const {
  throw Error({Diagnostic{.message = binary_ ? fmt::format("at byte {}: {}", position.offset, message) : message,
                          .hint = std::move(hint),
                          .file = file_->path(),
                          .line = binary_ ? 0 : position.line}});
}

void Scanner::fail(const std::string& message, std::string hint) const { fail(start_, message, std::move(hint)); }

void Scanner::fail_at_end() const { fail(Position{file_->size(), next_.line}, "the file is cut off in " + part_); }

int Scanner::peek(size_t ahead) {
  const uint64_t offset = next_.offset + ahead;
  if (offset >= window_offset_ + window_.size()) {
    if (offset >= file_->size()) return kEnd;
    window_offset_ = next_.offset;
    window_.resize(std::min(kWindowSize, file_->size() - window_offset_));
    file_->read(window_offset_, window_);
  }
  return static_cast<unsigned char>(window_[offset - window_offset_]);
}

char Scanner::take() {
  const int byte = peek();
  if (byte == kEnd) fail_at_end();
  ++next_.offset;
  if (byte == '\n') ++next_.line;
  return static_cast<char>(byte);
}

void Scanner::skip_space() {
  while (is_space(peek())) take();
}

bool Scanner::at_end() {
  skip_space();
  return peek() == kEnd;
}

void Scanner::need(uint64_t count, uint64_t size) const {
  if (count <= (file_->size() - next_.offset) / size) return;
  fail(fmt::format("the file is cut off in {}: {} numbers should follow, but it ends at byte {}", part_, count,
                   file_->size()));
}

std::string Scanner::word() {
  skip_space();
  start_ = next_;
  std::string text;
  while (peek() != kEnd && !is_space(peek())) {
    if (text.size() == kMaxWordSize) fail(fmt::format("a word in {} is longer than {} bytes", part_, kMaxWordSize));
    text += take();
  }
  // Only a closing token or bracket can be the last thing in a file.
  if (peek() == kEnd && !text.ends_with('>') && text != "]") fail_at_end();
  if (binary_ && peek() == ' ') take();
  return text;
}

void Scanner::expect(std::string_view token) {
  const std::string found = word();
  if (found != token) fail(fmt::format("expected {} in {}, found '{}'", token, part_, printable(found)));
}

std::string Scanner::line() {
  start_ = next_;
  std::string text;
  for (char byte = take(); byte != '\n'; byte = take()) text += byte;
  while (!text.empty() && is_space(text.back())) text.pop_back();
  return text;
}

template <typename Number>
Number Scanner::raw() {
  std::array<char, sizeof(Number)> bytes{};
  for (char& byte : bytes) byte = take();
  return std::bit_cast<Number>(bytes);
}

template <typename Number>
Number Scanner::spelled(const std::string& text) const {
  if (const auto number = parse_number<Number>(text)) return *number;
  fail(fmt::format("expected {} in {}, found '{}'", std::is_integral_v<Number> ? "a 32-bit integer" : "a number", part_,
                   printable(text)));
}

bool Scanner::boolean() {
  skip_space();
  start_ = next_;
  const char letter = take();
  if (letter != 'T' && letter != 'F') fail("expected T or F in " + part_);
  return letter == 'T';
}

int32_t Scanner::integer() {
  if (!binary_) return spelled<int32_t>(word());
  start_ = next_;
  if (take() != sizeof(int32_t)) fail("expected a 32-bit integer in " + part_);
  return raw<int32_t>();
}

double Scanner::real() {
  if (!binary_) return spelled<double>(word());
  start_ = next_;
  const char size = take();
  if (size != sizeof(float) && size != sizeof(double)) fail("expected a number in " + part_);
  return size == sizeof(float) ? raw<float>() : raw<double>();
}

std::vector<int64_t> Scanner::integers() {
  std::vector<int64_t> numbers;
  if (binary_) {
    const auto count = static_cast<uint32_t>(integer());
    need(count, sizeof(int32_t));
    while (numbers.size() < count) numbers.push_back(raw<int32_t>());
  } else {
    expect("[");
    for (std::string text = word(); text != "]"; text = word()) numbers.push_back(spelled<int32_t>(text));
  }
  return numbers;
}

Tensor Scanner::array(size_t rank) {
  if (!binary_) return text_array(rank);
  const Tensor tensor = binary_array();
  if (tensor.shape().size() != rank) fail(fmt::format("expected a {} in {}", rank == 1 ? "vector" : "matrix", part_));
  return tensor.dtype() == DType::F32 ? tensor : tensor.cast(DType::F32);
}

Tensor Scanner::binary_array() {
  const std::string kind = word();
  if (kind != "FV" && kind != "FM" && kind != "DV" && kind != "DM") {
    fail(fmt::format("expected a vector or a matrix in {}, found '{}'", part_, printable(kind)));
  }
  Shape shape{integer()};
  if (kind[1] == 'M') shape.push_back(integer());
  const std::optional<int64_t> count = element_count(shape);
  if (!count) fail(fmt::format("an array in {} has a negative size", part_));
  const bool single = kind[0] == 'F';
  need(*count, single ? sizeof(float) : sizeof(double));
  Tensor tensor = Tensor::from_file(single ? DType::F32 : DType::F64, shape, file_, next_.offset);
  next_.offset += tensor.byte_size();
  return tensor;
}

Tensor Scanner::text_array(size_t rank) {
  expect("[");
  std::vector<double> numbers;
  std::vector<Position> row_starts;
  std::vector<int64_t> row_sizes;
  for (std::string text = word(); text != "]"; text = word()) {
    if (row_starts.empty() || start_.line != row_starts.back().line) {
      row_starts.push_back(start_);
      row_sizes.push_back(0);
    }
    ++row_sizes.back();
    numbers.push_back(spelled<double>(text));
  }
  if (rank == 1) return Tensor::from_reals(DType::F32, {std::ssize(numbers)}, numbers);
  for (size_t row = 1; row < row_sizes.size(); ++row) {
    if (row_sizes[row] == row_sizes[0]) continue;
    fail(row_starts[row], fmt::format("this row of a matrix in {} has {} numbers, but the first has {}", part_,
                                      row_sizes[row], row_sizes[0]));
  }
  return Tensor::from_reals(DType::F32, {std::ssize(row_sizes), row_sizes.empty() ? 0 : row_sizes[0]}, numbers);
}

void Scanner::skip_values() {
  while (!at_end() && peek() != '<') {
    if (!binary_) {
      word();
    } else if (peek() < ' ') {
      real();
    } else if (peek(1) == 'V' || peek(1) == 'M') {
      binary_array();
    } else {
      boolean();
    }
  }
}

void Scanner::skip_past(std::string_view token) {
  // A token's `<` occurs nowhere else in it, so a mismatch never has to look back.
  for (size_t matched = 0; matched < token.size();) {
    const char byte = take();
    if (byte != token[matched]) matched = 0;
    if (byte == token[matched]) ++matched;
  }
}

}  // namespace opgraft::rt::kaldi
