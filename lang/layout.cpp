#include "lang/layout.hpp"

#include <algorithm>
#include <map>

#include "runtime/support/utf8.hpp"

namespace opgraft::lang {
namespace {

using Break = Joint::Break;

/// The width of what cannot be on one line.
constexpr int64_t kEndless = int64_t{1} << 40;
/// Of each character past the last column.
constexpr int64_t kOverflowCost = 100;
/// A line that starts further right costs more, so that long lists do not huddle at the margin.
constexpr int64_t kDeepIndent = 32;

Break break_of(const Joint& joint) { return joint.comments.empty() ? joint.breaks : Break::Always; }

/// One way to lay out a box from a given column.
struct Plan {
  int64_t cost = 0;
  int64_t end = 0;
  bool several_lines = false;
  /// Before each part; empty when the box is on one line.
  std::vector<bool> breaks;
};

/// A box, measured, with the best plan for each column that it has been tried at.
struct Shape {
  const Box* box = nullptr;
  std::vector<Shape> parts;
  int64_t text = 0;
  /// On one line.
  int64_t width = 0;
  /// Up to its first possible break.
  int64_t head = 0;
  bool can_break = false;
  /// Of what must follow it on its last line.
  int64_t tail = 0;
  std::map<int64_t, Plan> plans;
};

Shape measure(const Box& box) {
  Shape shape{.box = &box};
  shape.text = shape.width = shape.head = static_cast<int64_t>(count_characters(box.text));
  for (const Box& part : box.parts) {
    const Shape& inner = shape.parts.emplace_back(measure(part));
    const int space = part.joint.space ? 1 : 0;
    shape.width =
        break_of(part.joint) == Break::Always ? kEndless : std::min(shape.width + space + inner.width, kEndless);
    shape.can_break |= break_of(part.joint) != Break::Never;
    if (!shape.can_break) shape.head += space + inner.head;
    shape.can_break |= inner.can_break;
  }
  return shape;
}

void set_tails(Shape& shape, int64_t tail) {
  shape.tail = tail;
  for (auto part = shape.parts.rbegin(); part != shape.parts.rend(); ++part) {
    set_tails(*part, tail);
    const Joint& joint = part->box->joint;
    tail = break_of(joint) != Break::Never ? 0 : (joint.space ? 1 : 0) + part->head + (part->can_break ? 0 : tail);
  }
}

class Typesetter {
 public:
  explicit Typesetter(int columns) : columns_(columns) {}

  void write(Shape& shape, int64_t start) {
    const Plan& chosen = plan(shape, start);
    text_ += shape.box->text;
    int64_t column = start + shape.text;
    for (size_t i = 0; i < shape.parts.size(); ++i) {
      const Joint& joint = shape.parts[i].box->joint;
      if (!chosen.breaks.empty() && chosen.breaks[i]) {
        column = std::max<int64_t>(start + joint.indent, 0);
        write_break(joint, static_cast<size_t>(column));
      } else if (joint.space) {
        text_ += ' ';
        ++column;
      }
      write(shape.parts[i], column);
      column = plan(shape.parts[i], column).end;
    }
  }

  std::string finish() { return std::move(text_); }

 private:
  bool fits(const Shape& shape, int64_t column) const { return column + shape.width + shape.tail <= columns_; }

  const Plan& plan(Shape& shape, int64_t start) {
    const auto [entry, is_new] = shape.plans.try_emplace(start);
    if (!is_new) return entry->second;
    if (shape.can_break && !fits(shape, start)) return entry->second = plan_breaks(shape, start);
    const int64_t end = start + shape.width;
    return entry->second = {kOverflowCost * std::clamp<int64_t>(end + shape.tail - columns_, 0, shape.width), end};
  }

  Plan plan_breaks(Shape& shape, int64_t start) {
    Plan result{.end = start + shape.text};
    bool after_several_lines = false;
    for (Shape& part : shape.parts) {
      const Joint& joint = part.box->joint;
      const int64_t same_line = result.end + (joint.space ? 1 : 0);
      const int64_t next_line = std::max<int64_t>(start + joint.indent, 0);
      const Break kind = break_of(joint);
      const bool helps = next_line < same_line && !fits(part, same_line);
      const bool breaks =
          kind >= Break::Together || (kind == Break::IfFull && (after_several_lines || helps)) ||
          (kind == Break::IfCheaper && helps && joint.cost + plan(part, next_line).cost < plan(part, same_line).cost);
      const Plan& inner = plan(part, breaks ? next_line : same_line);
      result.breaks.push_back(breaks);
      result.cost += inner.cost + (breaks ? joint.cost + (next_line > kDeepIndent ? 1 : 0) : 0);
      result.end = inner.end;
      result.several_lines |= breaks || inner.several_lines;
      after_several_lines = inner.several_lines || (kind == Break::Never && after_several_lines);
    }
    return result;
  }

  void new_line(bool blank_line, size_t indent) {
    if (!text_.empty()) text_.append(blank_line ? "\n\n" : "\n").append(indent, ' ');
  }

  void write_break(const Joint& joint, size_t indent) {
    for (const Comment& comment : joint.comments) {
      if (comment.trailing) {
        text_ += "  ";
      } else {
        new_line(comment.after_blank, indent + static_cast<size_t>(joint.comment_indent));
      }
      text_ += comment.text;
    }
    new_line(joint.blank_line, indent);
  }

  int columns_;
  std::string text_;
};

}  // namespace

std::string lay_out(const Box& box, int columns) {
  Shape shape = measure(box);
  set_tails(shape, 0);
  Typesetter typesetter(columns);
  typesetter.write(shape, 0);
  return typesetter.finish();
}

}  // namespace opgraft::lang
