#pragma once

#include <span>
#include <vector>

#include "runtime/inspect/diagram.hpp"

namespace opgraft::inspect {

struct Point {
  double x = 0;
  double y = 0;
};

struct Extent {
  double width = 0;
  double height = 0;
};

struct Layout {
  Extent extent;
  /// Each box's top left corner.
  std::vector<Point> corners;
  /// Each arrow from its tail to its head, clear of every box. It runs upwards if it closes a cycle.
  std::vector<std::vector<Point>> routes;
};

/// Puts boxes of these sizes in rows, so that arrows point down, seldom cross and are straight where they can be.
/// This is Sugiyama's method: rank the boxes, order each row, then place it. No arrow may join a box to itself.
Layout lay_out(const Diagram& diagram, std::span<const Extent> sizes);

}  // namespace opgraft::inspect
