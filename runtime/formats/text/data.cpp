#include "runtime/formats/text/data.hpp"

#include <fmt/core.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <array>
#include <charconv>

#include "opgraft/error.hpp"
#include "runtime/tensor/convert.hpp"

namespace opgraft::rt::text {
namespace {

constexpr uint64_t kAlignment = 64;
/// "opgraft1", as the last of the file's little-endian words.
constexpr uint64_t kMagic = 0x317466617267706F;

/// A hash, a size and an offset.
using Entry = std::array<uint64_t, 3>;
/// The number of entries, and `kMagic`.
using Footer = std::array<uint64_t, 2>;

uint64_t hash_of(const Tensor& tensor) {
  XXH3_state_t state{};
  XXH3_64bits_reset(&state);
  tensor.stream([&state](std::string_view piece) { XXH3_64bits_update(&state, piece.data(), piece.size()); });
  return XXH3_64bits_digest(&state);
}

template <typename Row>
std::vector<Row> read_rows(const InputFile& file, uint64_t offset, uint64_t count) {
  std::vector<Row> rows(count);
  file.read(offset, {reinterpret_cast<char*>(rows.data()), count * sizeof(Row)});
  return rows;
}

}  // namespace

std::string DataWriter::add(const Tensor& tensor) {
  const uint64_t hash = hash_of(tensor);
  if (index_.try_emplace({hash, tensor.byte_size()}, end_).second) {
    tensors_.push_back({end_, tensor});
    end_ += (tensor.byte_size() + kAlignment - 1) / kAlignment * kAlignment;
  }
  return fmt::format("{:016x}", hash);
}

std::vector<PlacedTensor> DataWriter::finish() {
  if (index_.empty()) return {};
  std::vector<uint64_t> words;
  for (const auto& [key, offset] : index_) words.insert(words.end(), {key.first, key.second, offset});
  words.insert(words.end(), {index_.size(), kMagic});
  const Bytes bytes = Bytes::copy_of({reinterpret_cast<const char*>(words.data()), words.size() * sizeof(uint64_t)});
  tensors_.push_back({end_, Tensor::from_bytes(DType::U64, {std::ssize(words)}, bytes)});
  return std::move(tensors_);
}

DataReader::DataReader(std::shared_ptr<const InputFile> file) : file_(std::move(file)) {
  const auto require = [this](bool holds) {
    if (!holds) throw Error(path(), "this is not the data file of a .graph file, or it is cut short");
  };
  require(file_->size() >= sizeof(Footer));
  uint64_t end = file_->size() - sizeof(Footer);
  const auto [count, magic] = read_rows<Footer>(*file_, end, 1)[0];
  require(magic == kMagic && count <= end / sizeof(Entry));
  end -= count * sizeof(Entry);
  for (const auto& [hash, size, offset] : read_rows<Entry>(*file_, end, count)) {
    require(offset <= end && size <= end - offset);
    index_[{hash, size}] = offset;
  }
}

std::optional<Tensor> DataReader::find(std::string_view key, DType dtype, const Shape& shape) const {
  uint64_t hash = 0;
  const auto [end, problem] = std::from_chars(key.data(), key.data() + key.size(), hash, 16);
  if (problem != std::errc() || end != key.data() + key.size()) return std::nullopt;
  const auto entry = index_.find({hash, packed_size(dtype, element_count(shape).value())});
  return entry == index_.end() ? std::nullopt : std::optional(Tensor::from_file(dtype, shape, file_, entry->second));
}

}  // namespace opgraft::rt::text
