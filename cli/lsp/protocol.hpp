// The plumbing of the Language Server Protocol: framing, file URIs, and positions in UTF-16 units.
#pragma once

#include <cstdio>
#include <optional>
#include <string>
#include <string_view>

namespace opgraft::lsp {

constexpr size_t kMaxMessageBytes = size_t{256} << 20U;

/// None at the end of the input. Throws `Error` on a bad header, after which no message can be found.
std::optional<std::string> read_message(std::FILE* input);
void write_message(std::FILE* output, std::string_view content);

/// A URI of another scheme, as an unsaved buffer has, is its own path.
std::string path_of(std::string_view uri);
std::string uri_of(std::string_view path);

struct Position {
  size_t line = 0;
  size_t character = 0;
};

/// A position past the end of its line or of the text is at that end.
size_t offset_of(std::string_view text, Position position);
Position position_of(std::string_view text, size_t offset);

/// The UTF-16 length of the first `characters` of a line.
size_t units_in(std::string_view line, size_t characters);

}  // namespace opgraft::lsp
