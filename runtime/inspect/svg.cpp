#include "runtime/inspect/svg.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "runtime/inspect/layers.hpp"
#include "runtime/support/utf8.hpp"

namespace opgraft::inspect {
namespace {

/// Every rule names `.og`, since within a page they apply to all of it.
constexpr std::string_view kStyle =
    ".og{--paper:#fff;--ink:#1f2430;--soft:#5d6677;--line:#8992a3;--value:#f0f2f6;--node:#fff;--focus:#e6effe;"
    "--focus-line:#2f6fde;--old:#fdefec;--old-line:#d2604a;--new:#e7f7ed;--new-line:#2a9460;"
    "font:11px ui-monospace,Menlo,Consolas,'DejaVu Sans Mono',monospace;text-anchor:middle}\n"
    "@media(prefers-color-scheme:dark){.og{--paper:#161a22;--ink:#e6e9ef;--soft:#a0a9b9;--line:#6b7587;"
    "--value:#252b37;--node:#1c212b;--focus:#1a2c4d;--focus-line:#6ba1ff;--old:#3a2321;--old-line:#e5806c;"
    "--new:#173226;--new-line:#4cc38a}}\n"
    ".og>rect{fill:var(--paper)}.og text{fill:var(--soft);white-space:pre}"
    ".og .title{fill:var(--ink);font-size:13px;font-weight:700}.og .caption{letter-spacing:1px}\n"
    ".og .arrow{fill:none;stroke:var(--line);stroke-width:1.3}.og .head{fill:var(--line)}\n"
    ".og .value rect{fill:var(--value)}.og .node rect{fill:var(--node);stroke:var(--line)}"
    ".og .focus rect{fill:var(--focus);stroke:var(--focus-line);stroke-width:2}\n"
    ".og .old rect{fill:var(--old);stroke:var(--old-line)}.og .new rect{fill:var(--new);stroke:var(--new-line)}";

/// By `Diagram::Box::Kind`.
constexpr std::array<std::string_view, 5> kClasses = {"value", "node", "focus", "old", "new"};

/// The font is monospaced so that the width of a text is known without the font.
constexpr double kTitleAdvance = 7.9, kLineAdvance = 6.7;
constexpr double kTitleHeight = 30, kLineHeight = 14, kCaptionHeight = 28;
constexpr double kPadding = 13, kMargin = 18, kBetweenDiagrams = 72, kHeadLength = 6;
constexpr size_t kMostCharacters = 36;

/// A long text loses its middle, since names differ at both ends.
std::string shortened(std::string_view raw) {
  std::string text = printable(raw);
  const size_t count = count_characters(text);
  if (count <= kMostCharacters) return text;
  std::string_view rest = text;
  std::string result;
  for (size_t i = 0; i < count; ++i) {
    const size_t size = first_character(rest).size;
    if (i == kMostCharacters / 3) result += "…";
    if (i < kMostCharacters / 3 || count - i < kMostCharacters * 2 / 3) result += rest.substr(0, size);
    rest.remove_prefix(size);
  }
  return result;
}

double columns_of(std::string_view text) {
  constexpr char32_t kFirstWide = 0x2E80;
  double columns = 0;
  for (; !text.empty(); text.remove_prefix(first_character(text).size))
    columns += first_character(text).code >= kFirstWide ? 2 : 1;
  return columns;
}

Extent size_of(const Diagram::Box& box) {
  double width = kTitleAdvance * std::max(columns_of(shortened(box.title)), 5.0);
  for (const std::string& line : box.lines) width = std::max(width, kLineAdvance * columns_of(shortened(line)));
  return {2 * std::ceil(width / 2 + kPadding), kTitleHeight + kLineHeight * static_cast<double>(box.lines.size())};
}

std::string text_at(Point place, std::string_view attributes, std::string_view text) {
  return fmt::format(R"(<text x="{:.0f}" y="{:.0f}"{}>{}</text>)", place.x, place.y, attributes,
                     escaped(shortened(text)));
}

std::string draw_box(const Diagram::Box& box, Point corner, Extent size) {
  std::string svg = fmt::format(R"(<g class="{}">)", kClasses[static_cast<size_t>(box.kind)]);
  if (!box.tooltip.empty()) svg += "<title>" + escaped(box.tooltip) + "</title>";
  svg += fmt::format(R"(<rect x="{:.0f}" y="{:.0f}" width="{}" height="{}" rx="{}"/>)", corner.x, corner.y, size.width,
                     size.height, box.kind == Diagram::Box::Kind::Value ? 15 : 6);
  Point baseline{corner.x + size.width / 2, corner.y + kTitleHeight * 0.65};
  svg += text_at(baseline, R"( class="title")", box.title);
  for (const std::string& line : box.lines) {
    baseline.y += kLineHeight;
    svg += text_at(baseline, "", line);
  }
  return svg + "</g>\n";
}

std::string draw_arrow(std::vector<Point> route) {
  const Point tip = route.back();
  const double length = std::copysign(kHeadLength, tip.y - route.front().y);
  for (Point& point : route)
    point.y = length > 0 ? std::min(point.y, tip.y - length) : std::max(point.y, tip.y - length);
  std::string path = fmt::format("M{:.0f} {:.0f}", route[0].x, route[0].y);
  for (size_t i = 1; i < route.size(); ++i) {
    const Point from = route[i - 1], to = route[i];
    const auto is_below = [&](Point other) { return std::lround(other.x) == std::lround(to.x); };
    if (!is_below(from)) {
      path += fmt::format("C{0:.0f} {1:.0f} {2:.0f} {1:.0f} {2:.0f} {3:.0f}", from.x, (from.y + to.y) / 2, to.x, to.y);
    } else if (i + 1 == route.size() || !is_below(route[i + 1])) {
      path += fmt::format("V{:.0f}", to.y);
    }
  }
  return fmt::format(R"(<path class="arrow" d="{}"/><path class="head" d="M{:.0f} {:.0f}l-3.5 {:.0f}h7z"/>)"
                     "\n",
                     path, tip.x, tip.y, -length);
}

struct Panel {
  std::string svg;
  Extent extent;
};

Panel draw_panel(const Diagram& diagram) {
  std::vector<Extent> sizes(diagram.boxes.size());
  std::transform(diagram.boxes.begin(), diagram.boxes.end(), sizes.begin(), size_of);
  const Layout layout = lay_out(diagram, sizes);
  Panel panel{.extent = {std::ceil(layout.extent.width), layout.extent.height}};
  for (const std::vector<Point>& route : layout.routes) panel.svg += draw_arrow(route);
  for (size_t i = 0; i < sizes.size(); ++i) panel.svg += draw_box(diagram.boxes[i], layout.corners[i], sizes[i]);
  return panel;
}

}  // namespace

std::string escaped(std::string_view text) {
  const std::string plain = printable(text);
  std::string result;
  for (std::string_view rest = plain; !rest.empty(); rest.remove_prefix(first_character(rest).size)) {
    const Character character = first_character(rest);
    if (character.code == 0xFFFE || character.code == 0xFFFF) {
      result += "\uFFFD";  // XML has no way to write these two.
    } else if (std::string_view("<>&\"'").find(rest[0]) != std::string_view::npos) {
      result += fmt::format("&#{};", static_cast<int>(rest[0]));
    } else {
      result += rest.substr(0, character.size);
    }
  }
  return result;
}

std::string draw(std::span<const Diagram> diagrams) {
  std::vector<Panel> panels;
  double height = 0;
  double top = kMargin;
  for (const Diagram& diagram : diagrams) {
    height = std::max(height, panels.emplace_back(draw_panel(diagram)).extent.height);
    if (!diagram.caption.empty()) top = kMargin + kCaptionHeight;
  }
  std::string body;
  double left = kMargin;
  for (size_t i = 0; i < panels.size(); ++i) {
    const auto& [svg, extent] = panels[i];
    if (i > 0) {
      body += fmt::format(R"(<path class="arrow" d="M{:.0f} {:.0f}h30m-7-7l7 7-7 7"/>)",
                          left + kBetweenDiagrams / 2 - 15, top + height / 2);
      left += kBetweenDiagrams;
    }
    if (!diagrams[i].caption.empty())
      body += text_at({left + extent.width / 2, kMargin + kLineHeight / 2}, R"( class="caption")", diagrams[i].caption);
    body += fmt::format("\n<g transform=\"translate({:.0f} {:.0f})\">\n{}</g>\n", left,
                        top + (height - extent.height) / 2, svg);
    left += extent.width;
  }
  return fmt::format(
      R"(<svg xmlns="http://www.w3.org/2000/svg" class="og" width="{0:.0f}" height="{1:.0f}" viewBox="0 0 {0:.0f} {1:.0f}">)"
      "\n<style>{2}</style>\n"
      R"(<rect width="100%" height="100%" rx="10"/>{3}</svg>)"
      "\n",
      left + kMargin, top + height + kMargin, kStyle, body);
}

}  // namespace opgraft::inspect
