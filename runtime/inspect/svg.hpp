#pragma once

#include <span>
#include <string>
#include <string_view>

#include "runtime/inspect/diagram.hpp"

namespace opgraft::inspect {

/// Any bytes as text of HTML or XML, in an element or an attribute.
std::string escaped(std::string_view text);

/// The diagrams side by side, in colours that follow the viewer's light or dark scheme. It stands alone as a file,
/// and may be put in a page as it is.
std::string draw(std::span<const Diagram> diagrams);

}  // namespace opgraft::inspect
