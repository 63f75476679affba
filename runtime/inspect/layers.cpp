#include "runtime/inspect/layers.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <utility>

namespace opgraft::inspect {
namespace {

constexpr double kRowGap = 32;
constexpr double kColumnGap = 20;
constexpr double kBetweenPorts = 14;
constexpr double kCornerClearance = 18;
constexpr int kOrderingRounds = 4;
constexpr int kPlacingRounds = 20;
/// How much harder a vertical arrow holds on to its port than a bent one does.
constexpr double kVerticalPull = 100;

using Link = std::pair<size_t, size_t>;
using Lists = std::vector<std::vector<size_t>>;

/// Producers first. Of a cycle, the arrow that a walk from the earliest box meets last is the one that runs back.
std::vector<size_t> in_flow_order(const Lists& successors) {
  std::vector<size_t> order;
  std::vector<bool> is_seen(successors.size());
  std::vector<std::pair<size_t, size_t>> path;
  for (size_t start = 0; start < successors.size(); ++start) {
    if (!is_seen[start]) path.emplace_back(start, 0);
    while (!path.empty()) {
      const auto [box, next] = path.back();
      is_seen[box] = true;
      ++path.back().second;
      if (next == successors[box].size()) {
        order.push_back(box);
        path.pop_back();
      } else if (!is_seen[successors[box][next]]) {
        path.emplace_back(successors[box][next], 0);
      }
    }
  }
  std::reverse(order.begin(), order.end());
  return order;
}

/// Each box's row: below all that it reads, and then as near to its readers as shortens the arrows.
std::vector<size_t> ranks_of(const Diagram& diagram) {
  const size_t count = diagram.boxes.size();
  Lists successors(count), below(count);
  for (const auto& [from, to] : diagram.arrows) successors[from].push_back(to);
  const std::vector<size_t> order = in_flow_order(successors);
  std::vector<size_t> places(count), ranks(count), above(count);
  for (size_t i = 0; i < count; ++i) places[order[i]] = i;
  for (const auto& [from, to] : diagram.arrows) {
    const bool is_forward = places[from] < places[to];
    below[is_forward ? from : to].push_back(is_forward ? to : from);
    ++above[is_forward ? to : from];
  }
  for (const size_t box : order) {
    for (const size_t next : below[box]) ranks[next] = std::max(ranks[next], ranks[box] + 1);
  }
  for (auto box = order.rbegin(); box != order.rend(); ++box) {
    if (below[*box].empty() || below[*box].size() < above[*box]) continue;
    ranks[*box] = SIZE_MAX;
    for (const size_t next : below[*box]) ranks[*box] = std::min(ranks[*box], ranks[next] - 1);
  }
  return ranks;
}

/// The nearest numbers to `wishes` that do not decrease, found by pooling neighbours that are out of order.
std::vector<double> nearest_ascending(std::span<const double> wishes, std::span<const double> weights) {
  struct Pool {
    double mean, weight;
    size_t count;
  };
  std::vector<Pool> pools;
  for (size_t i = 0; i < wishes.size(); ++i) {
    Pool pool{wishes[i], weights[i], 1};
    for (; !pools.empty() && pools.back().mean > pool.mean; pools.pop_back()) {
      const Pool& last = pools.back();
      const double weight = last.weight + pool.weight;
      pool = {(last.mean * last.weight + pool.mean * pool.weight) / weight, weight, last.count + pool.count};
    }
    pools.push_back(pool);
  }
  std::vector<double> numbers;
  for (const Pool& pool : pools) numbers.insert(numbers.end(), pool.count, pool.mean);
  return numbers;
}

/// Vertices that stand one below another.
struct Column {
  /// Its neighbours in each row, with the least distances to them.
  std::vector<std::pair<size_t, double>> left, right;
  /// The columns that its arrows lead to or come from.
  std::vector<size_t> linked;
};

/// Packs the columns to the left, then lets each slide towards those that it is linked to.
std::vector<double> place(const std::vector<Column>& columns) {
  Lists to_the_right(columns.size());
  for (size_t i = 0; i < columns.size(); ++i) {
    for (const auto& neighbour : columns[i].right) to_the_right[i].push_back(neighbour.first);
  }
  std::vector<size_t> order = in_flow_order(to_the_right);
  std::vector<double> places(columns.size());
  for (const size_t i : order) {
    for (const auto& [other, distance] : columns[i].left) places[i] = std::max(places[i], places[other] + distance);
  }
  for (int round = 0; round < kPlacingRounds; ++round) {
    std::reverse(order.begin(), order.end());
    for (const size_t i : order) {
      if (columns[i].linked.empty()) continue;
      double wish = 0;
      for (const size_t other : columns[i].linked) wish += places[other];
      wish = std::round(wish / static_cast<double>(columns[i].linked.size()));
      for (const auto& [other, distance] : columns[i].left) wish = std::max(wish, places[other] + distance);
      for (const auto& [other, distance] : columns[i].right) wish = std::min(wish, places[other] - distance);
      places[i] = wish;
    }
  }
  return places;
}

class Arranger {
 public:
  Arranger(const Diagram& diagram, std::span<const Extent> sizes) : diagram_(diagram) {
    const std::vector<size_t> ranks = ranks_of(diagram);
    for (size_t i = 0; i < sizes.size(); ++i) add_vertex(ranks[i], sizes[i]);
    for (const Diagram::Arrow& arrow : diagram.arrows) add_chain(arrow);
  }

  Layout arrange() {
    order_by_walk();
    // The last sweep goes up, so that the operands of an ordered box stand in their order.
    for (int round = 0; round < kOrderingRounds; ++round) {
      for (std::vector<size_t>& row : rows_) order_row(row, true);
      for (auto row = rows_.rbegin(); row != rows_.rend(); ++row) order_row(*row, false);
    }
    const std::vector<double> places = place(stack());
    for (Vertex& vertex : vertices_) vertex.x = places[vertex.column];
    Layout layout{measure()};
    for (size_t box = 0; box < diagram_.boxes.size(); ++box) {
      const Vertex& vertex = vertices_[box];
      layout.corners.push_back({vertex.x - vertex.size.width / 2, middle_of(vertex) - vertex.size.height / 2});
    }
    const std::vector<double> tails = ports(true);
    const std::vector<double> heads = ports(false);
    for (size_t i = 0; i < chains_.size(); ++i) layout.routes.push_back(route(chains_[i], tails[i], heads[i]));
    return layout;
  }

 private:
  /// A box, or the place where a long arrow crosses a row.
  struct Vertex {
    size_t rank = 0;
    Extent size;
    /// Its place in its row, until the columns are placed.
    double x = 0;
    std::vector<size_t> above, below;
    size_t column = 0;
  };

  bool is_box(size_t vertex) const { return vertex < diagram_.boxes.size(); }
  double middle_of(const Vertex& vertex) const { return (tops_[vertex.rank] + tops_[vertex.rank + 1] - kRowGap) / 2; }

  size_t add_vertex(size_t rank, Extent size) {
    rows_.resize(std::max(rows_.size(), rank + 1));
    vertices_.push_back({rank, size});
    return rows_[rank].emplace_back(vertices_.size() - 1);
  }

  void add_chain(const Diagram::Arrow& arrow) {
    const size_t last = vertices_[arrow.to].rank;
    const bool goes_down = vertices_[arrow.from].rank < last;
    std::vector<size_t>& chain = chains_.emplace_back(1, arrow.from);
    while (chain.back() != arrow.to) {
      const size_t here = chain.back();
      const size_t rank = goes_down ? vertices_[here].rank + 1 : vertices_[here].rank - 1;
      const size_t next = chain.emplace_back(rank == last ? arrow.to : add_vertex(rank, {}));
      vertices_[goes_down ? here : next].below.push_back(goes_down ? next : here);
      vertices_[goes_down ? next : here].above.push_back(goes_down ? here : next);
    }
  }

  /// Less than one place, and more for a later operand.
  double operand_offset(size_t vertex, size_t reader) const {
    if (!is_box(reader) || !diagram_.boxes[reader].is_ordered) return 0;
    const std::vector<size_t>& operands = vertices_[reader].above;
    const auto index = std::find(operands.begin(), operands.end(), vertex) - operands.begin();
    return (static_cast<double>(index) + 0.5) / static_cast<double>(operands.size()) - 0.5;
  }

  void renumber(const std::vector<size_t>& row) {
    for (size_t i = 0; i < row.size(); ++i) vertices_[row[i]].x = static_cast<double>(i);
  }

  /// Orders each row as a walk along the arrows, either way, meets its vertices. That draws a tree with no crossing.
  void order_by_walk() {
    std::vector<bool> is_seen(vertices_.size());
    std::vector<size_t> open;
    for (const std::vector<size_t>& row : std::exchange(rows_, Lists(rows_.size())))
      open.insert(open.end(), row.rbegin(), row.rend());
    while (!open.empty()) {
      const size_t index = open.back();
      open.pop_back();
      if (is_seen[index]) continue;
      is_seen[index] = true;
      const Vertex& vertex = vertices_[index];
      rows_[vertex.rank].push_back(index);
      open.insert(open.end(), vertex.below.rbegin(), vertex.below.rend());
      open.insert(open.end(), vertex.above.rbegin(), vertex.above.rend());
    }
    for (const std::vector<size_t>& row : rows_) renumber(row);
  }

  /// Sorts a row by where its neighbours stand in the row that was sorted before it. One without any stays put.
  void order_row(std::vector<size_t>& row, bool goes_down) {
    std::multimap<double, size_t> sorted;
    for (const size_t index : row) {
      const std::vector<size_t>& neighbours = goes_down ? vertices_[index].above : vertices_[index].below;
      double sum = 0;
      for (const size_t other : neighbours) sum += vertices_[other].x + (goes_down ? 0 : operand_offset(index, other));
      if (!neighbours.empty()) sorted.emplace(sum / static_cast<double>(neighbours.size()), index);
    }
    auto next = sorted.begin();
    for (size_t& index : row) {
      if (!(goes_down ? vertices_[index].above : vertices_[index].below).empty()) index = next++->second;
    }
    for (size_t i = 1; i < row.size(); ++i) {
      for (size_t k = i; k > 0 && crossings(row[k], row[k - 1]) < crossings(row[k - 1], row[k]); --k)
        std::swap(row[k], row[k - 1]);
    }
    renumber(row);
  }

  /// Between the arrows of two vertices of one row, if they stand in this order.
  size_t crossings(size_t left, size_t right) const {
    size_t count = 0;
    for (const auto side : {&Vertex::above, &Vertex::below}) {
      for (const size_t a : vertices_[left].*side) {
        for (const size_t b : vertices_[right].*side) count += vertices_[a].x > vertices_[b].x ? 1 : 0;
      }
    }
    return count;
  }

  /// The lower, the more a link wants to be vertical: first within a long arrow, then between two boxes.
  std::pair<int, double> reluctance(const Link& link) const {
    const auto [upper, lower] = link;
    const auto off_centre = [this](size_t vertex, const std::vector<size_t>& among) {
      double sum = 0;
      for (const size_t other : among) sum += vertices_[other].x;
      return std::abs(vertices_[vertex].x - sum / static_cast<double>(among.size()));
    };
    const int kind = is_box(upper) != is_box(lower) ? 2 : is_box(upper) ? 1 : 0;
    return {kind, off_centre(upper, vertices_[lower].above) + off_centre(lower, vertices_[upper].below)};
  }

  /// Links from this row to the next that can all be vertical, since no two touch or cross.
  std::vector<Link> vertical_links(const std::vector<size_t>& row) const {
    std::multimap<std::pair<int, double>, Link> candidates;
    for (const size_t upper : row) {
      for (const size_t lower : vertices_[upper].below)
        candidates.emplace(reluctance({upper, lower}), Link{upper, lower});
    }
    std::map<double, double> taken;
    std::vector<Link> links;
    for (const auto& [key, link] : candidates) {
      const double top = vertices_[link.first].x, bottom = vertices_[link.second].x;
      const auto right = taken.lower_bound(top);
      if (right != taken.end() && (right->first == top || right->second <= bottom)) continue;
      if (right != taken.begin() && std::prev(right)->second >= bottom) continue;
      taken.emplace(top, bottom);
      links.push_back(link);
    }
    return links;
  }

  /// Stacks vertices into columns, each known by its top vertex.
  std::vector<Column> stack() {
    std::vector<Column> columns(vertices_.size());
    for (size_t i = 0; i < vertices_.size(); ++i) vertices_[i].column = i;
    for (const std::vector<size_t>& row : rows_) {
      for (const auto& [upper, lower] : vertical_links(row)) vertices_[lower].column = vertices_[upper].column;
      for (size_t i = 1; i < row.size(); ++i) {
        const Vertex &left = vertices_[row[i - 1]], &right = vertices_[row[i]];
        const double distance = (left.size.width + right.size.width) / 2 + kColumnGap;
        columns[left.column].right.emplace_back(right.column, distance);
        columns[right.column].left.emplace_back(left.column, distance);
      }
    }
    for (const Vertex& upper : vertices_) {
      for (const size_t lower : upper.below) {
        const size_t other = vertices_[lower].column;
        if (other == upper.column) continue;
        columns[upper.column].linked.push_back(other);
        columns[other].linked.push_back(upper.column);
      }
    }
    return columns;
  }

  /// Gives the rows their heights, and moves everything to the origin.
  Extent measure() {
    if (vertices_.empty()) return {};
    for (const std::vector<size_t>& row : rows_) {
      double height = 0;
      for (const size_t index : row) height = std::max(height, vertices_[index].size.height);
      tops_.push_back(tops_.back() + height + kRowGap);
    }
    double left = vertices_[0].x, right = left;
    for (const Vertex& vertex : vertices_) {
      left = std::min(left, vertex.x - vertex.size.width / 2);
      right = std::max(right, vertex.x + vertex.size.width / 2);
    }
    for (Vertex& vertex : vertices_) vertex.x -= left;
    return {right - left, tops_.back() - kRowGap};
  }

  /// For each arrow, how far across its tail or its head is. It leans to the other end, and keeps clear of its fellows.
  std::vector<double> ports(bool of_tails) const {
    Lists arrows(diagram_.boxes.size());
    for (size_t i = 0; i < chains_.size(); ++i) arrows[of_tails ? chains_[i].front() : chains_[i].back()].push_back(i);
    const auto far_end = [&](size_t arrow) {
      return vertices_[chains_[arrow][of_tails ? 1 : chains_[arrow].size() - 2]].x;
    };
    std::vector<double> places(chains_.size());
    for (size_t box = 0; box < arrows.size(); ++box) {
      std::vector<size_t>& here = arrows[box];
      if (of_tails || !diagram_.boxes[box].is_ordered)
        std::stable_sort(here.begin(), here.end(), [&](size_t a, size_t b) { return far_end(a) < far_end(b); });
      const Vertex& vertex = vertices_[box];
      const auto gaps = static_cast<double>(here.size()) - 1;
      const double reach = vertex.size.width / 2 - kCornerClearance;
      const double step = std::min(kBetweenPorts, 2 * reach / (gaps + 1));
      std::vector<double> wishes, weights;
      for (const size_t arrow : here) {
        const double lean = std::clamp(far_end(arrow) - vertex.x, -reach, reach);
        wishes.push_back(lean - step * static_cast<double>(wishes.size()));
        weights.push_back(lean == 0 ? kVerticalPull : 1);
      }
      const std::vector<double> shifts = nearest_ascending(wishes, weights);
      for (size_t i = 0; i < here.size(); ++i)
        places[here[i]] = vertex.x + std::clamp(shifts[i], -reach, reach - step * gaps) + step * static_cast<double>(i);
    }
    return places;
  }

  /// An arrow is vertical within each row, and moves sideways only in the gaps, where there are no boxes.
  std::vector<Point> route(const std::vector<size_t>& chain, double tail, double head) const {
    const double down = vertices_[chain.front()].rank < vertices_[chain.back()].rank ? 1 : -1;
    std::vector<Point> points;
    for (size_t i = 0; i < chain.size(); ++i) {
      const Vertex& vertex = vertices_[chain[i]];
      const double middle = middle_of(vertex);
      const double to_row_edge = down * (middle - tops_[vertex.rank]);
      const double to_box_edge = down * vertex.size.height / 2;
      const bool is_first = i == 0, is_last = i + 1 == chain.size();
      const double x = is_first ? tail : is_last ? head : vertex.x;
      points.push_back({x, is_first ? middle + to_box_edge : middle - to_row_edge});
      points.push_back({x, is_last ? middle - to_box_edge : middle + to_row_edge});
    }
    return points;
  }

  const Diagram& diagram_;
  /// The boxes come first.
  std::vector<Vertex> vertices_;
  Lists rows_;
  /// The vertices of each arrow.
  Lists chains_;
  /// Of each row, and of one more.
  std::vector<double> tops_ = {0};
};

}  // namespace

Layout lay_out(const Diagram& diagram, std::span<const Extent> sizes) { return Arranger(diagram, sizes).arrange(); }

}  // namespace opgraft::inspect
