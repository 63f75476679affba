#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace opgraft::lang {

struct LibraryFile {
  /// `std/hsigmoid`.
  std::string_view name;
  std::string_view text;
};

/// The files of `stdlib/`, embedded by the build, in the order of their names.
std::span<const LibraryFile> standard_library();

/// Besides the standard one, whose table is always loaded.
std::vector<std::string> domains_with_tables();

}  // namespace opgraft::lang
