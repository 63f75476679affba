#include "cli/surgery.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "runtime/support/number.hpp"

namespace opgraft::cli {
namespace {

std::string_view trimmed(std::string_view text, std::string_view padding) {
  text.remove_prefix(std::min(text.find_first_not_of(padding), text.size()));
  return text.substr(0, text.find_last_not_of(padding) + 1);
}

Size parse_size(std::string_view text) {
  text = trimmed(text, " ");
  if (!text.empty() && text.find_first_of("+-.0123456789") != 0) return std::string(text);
  const auto number = parse_number<int64_t>(text);
  if (!number) {
    throw UsageError("", fmt::format("'{}' is not a size", text), "a size is a whole number, a name or `?`");
  }
  return *number;
}

std::vector<Size> parse_shape(std::string_view text) {
  text = trimmed(text, "[] ");
  std::vector<Size> shape;
  for (size_t begin = 0, end = 0; !text.empty() && begin <= text.size(); begin = end + 1) {
    end = std::min(text.find(',', begin), text.size());
    shape.push_back(parse_size(text.substr(begin, end - begin)));
  }
  return shape;
}

/// `a=1,b=2` is two. A name may hold a comma, so the text is split only if each part is then whole.
std::vector<std::string> assignments_in(const std::vector<std::string>& texts) {
  std::vector<std::string> all;
  for (const std::string& text : texts) {
    std::vector<std::string> parts = split_at_commas({text});
    if (parts.empty() ||
        !std::ranges::all_of(parts, [](const std::string& part) { return part.find('=') != std::string::npos; }))
      parts = {text};
    all.insert(all.end(), parts.begin(), parts.end());
  }
  return all;
}

std::string as_typed(std::string_view text) { return std::string(text); }

template <typename Value>
std::map<std::string, Value> parse_all(const std::vector<std::string>& texts, std::string_view option,
                                       std::string_view form, Value (*parse)(std::string_view)) {
  std::map<std::string, Value> values;
  for (const std::string& text : texts) {
    const auto [name, value] = split_assignment(text, option, form);
    if (!values.emplace(name, parse(value)).second) throw UsageError(fmt::format("{} names '{}' twice", option, name));
  }
  return values;
}

}  // namespace

void parse_surgery(const SurgeryArguments& arguments, ApplyOptions& options) {
  options.shapes = parse_all(arguments.shapes, "--shape", "INPUT=SIZE,SIZE,..", parse_shape);
  options.dims = parse_all(assignments_in(arguments.dims), "--dim", "DIM=SIZE", parse_size);
  options.set = parse_all(arguments.set, "--set", "INPUT=VALUE", as_typed);
  options.rename = parse_all(assignments_in(arguments.rename), "--rename", "OLD=NEW", as_typed);
}

}  // namespace opgraft::cli
