#pragma once

#include <cstdint>
#include <string>
#include <vector>

/// Pictures, reports and drafts: ways for a person to look at a graph and at what rules do to it.
namespace opgraft::inspect {

/// What a picture shows, before anything has a place. Its texts are raw: they may hold any bytes.
struct Diagram {
  struct Box {
    /// A `Value` enters or leaves the part of the graph that is shown.
    enum class Kind : uint8_t { Value, Node, Focus, Removed, Added };

    Kind kind = Kind::Node;
    std::string title;
    std::vector<std::string> lines;
    std::string tooltip;
    /// Its arrows must arrive from left to right in their order, as Sub's do.
    bool is_ordered = false;
  };
  struct Arrow {
    size_t from = 0;
    size_t to = 0;
  };

  std::string caption;
  std::vector<Box> boxes;
  std::vector<Arrow> arrows;
};

}  // namespace opgraft::inspect
