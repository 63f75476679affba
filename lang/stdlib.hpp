#pragma once

#include <span>
#include <string_view>

namespace opgraft::lang {

struct LibraryFile {
  /// `std/hsigmoid`.
  std::string_view name;
  std::string_view text;
};

/// The files of `stdlib/`, embedded by the build, in the order of their names.
std::span<const LibraryFile> standard_library();

}  // namespace opgraft::lang
