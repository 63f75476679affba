#include "runtime/formats/npz.hpp"

#include <fmt/core.h>
#include <minizip/unzip.h>

#include <algorithm>
#include <charconv>

#include "opgraft/error.hpp"
#include "runtime/support/file.hpp"
#include "runtime/tensor/kernels/layout.hpp"

namespace opgraft::rt {
namespace {

constexpr std::string_view kMagic = "\x93NUMPY";
constexpr std::string_view kSuffix = ".npy";

/// What follows a key in the header, which is a Python dictionary.
std::string_view field(std::string_view header, std::string_view key) {
  const std::string quoted = fmt::format("'{}':", key);
  const size_t at = header.find(quoted);
  if (at == std::string_view::npos) throw Error(fmt::format("its header has no {}", key));
  header.remove_prefix(at + quoted.size());
  return header.substr(std::min(header.find_first_not_of(' '), header.size()));
}

DType dtype_in(std::string_view header) {
  using Kind = DTypeInfo::Kind;
  const std::string_view text = field(header, "descr");
  const std::string_view code = text.substr(0, text.find('\'', 1) + 1);
  constexpr std::pair<Kind, char> kLetters[] = {
      {Kind::Float, 'f'}, {Kind::Signed, 'i'}, {Kind::Unsigned, 'u'}, {Kind::Bool, 'b'}, {Kind::Complex, 'c'}};
  // The types that NumPy has come before bf16.
  for (int number = 1; number < static_cast<int>(DType::BF16); ++number) {
    const DTypeInfo& type = all_dtypes()[number];
    for (const auto& [kind, letter] : kLetters) {
      if (kind == type.kind && code == fmt::format("'{}{}{}'", type.bits == 8 ? '|' : '<', letter, type.bits / 8)) {
        return static_cast<DType>(number);
      }
    }
  }
  throw Error(fmt::format("its type {} is not a little-endian number or a bool", code));
}

Shape shape_in(std::string_view header) {
  std::string_view text = field(header, "shape");
  Shape shape;
  while (true) {
    text.remove_prefix(std::min(text.find_first_not_of("(, "), text.size()));
    if (text.starts_with(')')) return shape;
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), shape.emplace_back());
    if (error != std::errc()) throw Error("its shape is not a tuple of integers");
    text.remove_prefix(end - text.data());
  }
}

Tensor parse_npy(std::string_view bytes) {
  // The magic, two bytes of version, then the header's length: two bytes in version 1, and four since.
  const size_t length_at = kMagic.size() + 2;
  if (!bytes.starts_with(kMagic) || bytes.size() < length_at + 4) throw Error("it is not in NumPy's format");
  const size_t header_at = length_at + (bytes[kMagic.size()] == 1 ? 2 : 4);
  size_t length = 0;
  for (size_t at = header_at; at-- > length_at;) length = length * 256 + static_cast<uint8_t>(bytes[at]);
  if (length > bytes.size() - header_at) throw Error("its header is cut short");
  const std::string_view header = bytes.substr(header_at, length);
  const DType dtype = dtype_in(header);
  const Bytes data = Bytes::copy_of(bytes.substr(header_at + length));
  const Shape shape = shape_in(header);
  if (!field(header, "fortran_order").starts_with("True")) return Tensor::from_bytes(dtype, shape, data);
  std::vector<int64_t> reversed = kernels::count_up(std::ssize(shape));
  std::reverse(reversed.begin(), reversed.end());
  return kernels::transpose(Tensor::from_bytes(dtype, {shape.rbegin(), shape.rend()}, data), reversed);
}

/// Grows with what is really there, whatever size the archive declares.
std::string unpack_current(unzFile archive) {
  if (unzOpenCurrentFile(archive) != UNZ_OK) throw Error("it is damaged, or packed by a method other than deflate");
  std::string bytes;
  std::string piece(size_t{1} << 16U, '\0');
  int count = 0;
  while ((count = unzReadCurrentFile(archive, piece.data(), piece.size())) > 0) bytes.append(piece, 0, count);
  if (unzCloseCurrentFile(archive) != UNZ_OK || count < 0) throw Error("it is damaged");
  return bytes;
}

}  // namespace

std::map<std::string, Tensor> read_npz(const std::string& path) {
  const std::unique_ptr<void, decltype(&unzClose)> archive(unzOpen64(InputFile::open(path)->path().c_str()), unzClose);
  if (!archive) throw Error(path, "this is not an .npz archive", "write it with numpy.savez(path, name=array, ...)");
  std::map<std::string, Tensor> arrays;
  uint64_t room = kMaxNpzBytes;
  for (int state = unzGoToFirstFile(archive.get()); state != UNZ_END_OF_LIST_OF_FILE;
       state = unzGoToNextFile(archive.get())) {
    unz_file_info64 entry{};
    std::string name(UINT16_MAX, '\0');
    if (state != UNZ_OK ||
        unzGetCurrentFileInfo64(archive.get(), &entry, name.data(), name.size(), nullptr, 0, nullptr, 0) != UNZ_OK) {
      throw Error(path, "the archive's list of arrays is damaged");
    }
    name = name.substr(0, entry.size_filename);
    if (name.ends_with(kSuffix)) name.resize(name.size() - kSuffix.size());
    if (entry.uncompressed_size > room) throw Error(path, fmt::format("the arrays take over {} bytes", kMaxNpzBytes));
    room -= entry.uncompressed_size;
    try {
      arrays[name] = parse_npy(unpack_current(archive.get()));
    } catch (const Error& error) {
      throw Error(path, fmt::format("cannot read the array '{}': {}", name, error.diagnostics().front().message));
    }
  }
  return arrays;
}

}  // namespace opgraft::rt
