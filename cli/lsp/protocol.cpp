#include "cli/lsp/protocol.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <charconv>

#include "opgraft/error.hpp"
#include "opgraft/text.hpp"

namespace opgraft::lsp {
namespace {

constexpr std::string_view kFileScheme = "file://";
constexpr size_t kMaxHeaderBytes = 1024;

size_t units_of(Character character) { return character.code > 0xFFFF ? 2 : 1; }

}  // namespace

std::optional<std::string> read_message(std::FILE* input) {
  size_t size = SIZE_MAX;
  std::array<char, kMaxHeaderBytes> line{};
  do {
    if (std::fgets(line.data(), line.size(), input) == nullptr) return std::nullopt;
    constexpr std::string_view kLength = "Content-Length: ";
    const std::string_view header = line.data();
    if (header.starts_with(kLength))
      std::from_chars(header.data() + kLength.size(), header.data() + header.size(), size);
  } while (line[0] != '\r' && line[0] != '\n');
  if (size > kMaxMessageBytes) {
    throw Error(fmt::format("a message from the editor needs a Content-Length of at most {}", kMaxMessageBytes));
  }
  std::string content(size, '\0');
  return std::fread(content.data(), 1, size, input) == size ? std::optional(std::move(content)) : std::nullopt;
}

void write_message(std::FILE* output, std::string_view content) {
  fmt::print(output, "Content-Length: {}\r\n\r\n{}", content.size(), content);
  std::fflush(output);
}

std::string path_of(std::string_view uri) {
  if (!uri.starts_with(kFileScheme)) return std::string(uri);
  std::string path;
  for (size_t at = kFileScheme.size(); at < uri.size(); ++at) {
    auto byte = static_cast<unsigned char>(uri[at]);
    if (byte == '%' && at + 2 < uri.size()) {
      std::from_chars(&uri[at + 1], &uri[at + 1] + 2, byte, 16);
      at += 2;
    }
    path += static_cast<char>(byte);
  }
  return path;
}

std::string uri_of(std::string_view path) {
  std::string uri(kFileScheme);
  for (const char letter : path) {
    const auto byte = static_cast<unsigned char>(letter);
    const bool is_safe = std::isalnum(byte) != 0 || std::string_view("/-._~").find(letter) != std::string_view::npos;
    uri += is_safe ? std::string(1, letter) : fmt::format("%{:02X}", byte);
  }
  return uri;
}

size_t offset_of(std::string_view text, Position position) {
  size_t offset = 0;
  for (; position.line > 0 && offset < text.size(); --position.line) {
    offset = std::min(text.find('\n', offset), text.size() - 1) + 1;
  }
  for (size_t units = 0; units < position.character && offset < text.size() && text[offset] != '\n';) {
    const Character character = first_character(text.substr(offset));
    units += units_of(character);
    offset += character.size;
  }
  return offset;
}

Position position_of(std::string_view text, size_t offset) {
  const std::string_view before = text.substr(0, offset);
  return {static_cast<size_t>(std::count(before.begin(), before.end(), '\n')),
          units_in(before.substr(before.rfind('\n') + 1), SIZE_MAX)};
}

size_t units_in(std::string_view line, size_t characters) {
  size_t units = 0;
  for (; characters > 0 && !line.empty(); --characters) {
    const Character character = first_character(line);
    units += units_of(character);
    line.remove_prefix(character.size);
  }
  return units;
}

}  // namespace opgraft::lsp
