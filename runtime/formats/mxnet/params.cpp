#include "runtime/formats/mxnet/params.hpp"

#include <fmt/core.h>

#include <array>
#include <cstring>

#include "opgraft/error.hpp"

namespace opgraft::rt::mxnet {
namespace {

constexpr uint64_t kListMagic = 0x112;
constexpr uint32_t kArrayMagic = 0xF993FAC9;
constexpr uint32_t kNumpyArrayMagic = 0xF993FACA;
/// Before MXNet 0.12 an array had no storage type.
constexpr uint32_t kOldArrayMagic = 0xF993FAC8;

class ParamsReader {
 public:
  explicit ParamsReader(std::shared_ptr<const InputFile> file) : file_(std::move(file)) {}

  Params read() {
    if (number<uint64_t>() != kListMagic) fail("this is not an MXNet .params file");
    number<uint64_t>();
    std::vector<Tensor> arrays;
    for (auto left = number<uint64_t>(); left > 0; --left) arrays.push_back(array());
    if (number<uint64_t>() != arrays.size()) fail("not every array has a name");
    Params params;
    for (const Tensor& tensor : arrays) {
      const std::string name = bytes(number<uint64_t>());
      params[name.starts_with("arg:") || name.starts_with("aux:") ? name.substr(4) : name] = tensor;
    }
    return params;
  }

 private:
  [[noreturn]] void fail(const std::string& message) const {
    throw Error(file_->path(), fmt::format("at byte {}: {}", start_, message));
  }

  /// Passes over `count` items, and gives the offset of the first.
  uint64_t advance(uint64_t count, uint64_t size) {
    start_ = next_;
    if (count > (file_->size() - next_) / size) fail(fmt::format("the file is cut off at byte {}", file_->size()));
    next_ += count * size;
    return start_;
  }

  std::string bytes(uint64_t count) {
    const uint64_t offset = advance(count, 1);
    std::string text(count, '\0');
    file_->read(offset, text);
    return text;
  }

  template <typename Number>
  Number number() {
    Number value{};
    std::memcpy(&value, bytes(sizeof value).data(), sizeof value);
    return value;
  }

  Tensor array() {
    const auto magic = number<uint32_t>();
    if (magic != kArrayMagic && magic != kNumpyArrayMagic && magic != kOldArrayMagic) fail("expected an array");
    if (magic != kOldArrayMagic && number<int32_t>() != 0) fail("sparse arrays are not supported");
    const auto rank = number<uint32_t>();
    if (rank > kMaxRank) fail(fmt::format("an array has {} dims, and the limit is {}", rank, kMaxRank));
    if (rank == 0 && magic != kNumpyArrayMagic) fail("an array was saved before it had a value");
    Shape shape(rank);
    for (int64_t& dim : shape) dim = number<int64_t>();
    const std::optional<int64_t> count = element_count(shape);
    if (!count) fail("an array has an impossible size");
    number<uint64_t>();  // The device that it was on.
    const DType dtype = dtype_numbered(number<int32_t>());
    if (dtype == DType::Unknown) fail("an array has an unknown element type");
    return Tensor::from_file(dtype, shape, file_, advance(*count, info(dtype).bits / 8));
  }

  std::shared_ptr<const InputFile> file_;
  uint64_t start_ = 0;
  uint64_t next_ = 0;
};

}  // namespace

Params read_params(const std::shared_ptr<const InputFile>& file) { return ParamsReader(file).read(); }

DType dtype_numbered(int64_t number) {
  using enum DType;
  constexpr std::array kDTypes{F32, F64, F16, U8, I32, I8, I64, Bool, I16, U16, U32, U64, BF16};
  return number >= 0 && number < std::ssize(kDTypes) ? kDTypes[number] : Unknown;
}

}  // namespace opgraft::rt::mxnet
