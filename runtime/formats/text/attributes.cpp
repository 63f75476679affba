#include "runtime/formats/text/attributes.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "runtime/formats/data_file.hpp"
#include "runtime/formats/text/calls.hpp"
#include "runtime/formats/text/literals.hpp"

namespace opgraft::rt::text {
namespace {

using lang::Expr;
using lang::OperandKind;
using Kind = Expr::Kind;

std::string_view string_in(const Expr& value) {
  if (value.kind != Kind::String) lang::fail(value.span, "expected a string");
  return value.text;
}

/// Sets `list` to the items if each is an `Item`.
template <typename Item>
void collect(const std::vector<Attribute::Data>& items, std::optional<Attribute::Data>& list) {
  if (!std::all_of(items.begin(), items.end(), [](const auto& item) { return std::holds_alternative<Item>(item); }))
    return;
  std::vector<Item> collected;
  collected.reserve(items.size());
  for (const Attribute::Data& item : items) collected.push_back(std::get<Item>(item));
  list = std::move(collected);
}

}  // namespace

Entries::Entries(std::span<const Expr> keywords) {
  for (const Expr& keyword : keywords) {
    if (keyword.kind != Kind::Keyword) lang::fail(keyword.span, "expected `key = value`");
    keywords_.push_back(&keyword);
  }
}

const Expr* Entries::take(std::string_view key) {
  const auto entry =
      std::find_if(keywords_.begin(), keywords_.end(), [key](const Expr* each) { return each->text == key; });
  if (entry == keywords_.end()) return nullptr;
  const Expr* value = (*entry)->children.data();
  keywords_.erase(entry);
  return value;
}

std::optional<std::string_view> Entries::take_string(std::string_view key) {
  const Expr* value = take(key);
  return value == nullptr ? std::nullopt : std::optional(string_in(*value));
}

int Entries::take_number(std::string_view key) {
  const Expr* value = take(key);
  if (value == nullptr) return 0;
  const auto number = read_integer(*value);
  if (!number || *number < 0 || *number > INT32_MAX) lang::fail(value->span, "expected a version's number");
  return static_cast<int>(*number);
}

bool Entries::take_flag(std::string_view key) {
  const Expr* value = take(key);
  if (value != nullptr && value->kind != Kind::Bool) lang::fail(value->span, "expected `true` or `false`");
  return value != nullptr && value->integer != 0;
}

Notes Entries::take_notes(std::string_view prefix) {
  Notes notes;
  std::vector<const Expr*> others;
  for (const Expr* keyword : keywords_) {
    if (!keyword->text.starts_with(prefix)) {
      others.push_back(keyword);
      continue;
    }
    const std::string_view key = keyword->text.substr(prefix.size());
    if (key != "doc" && key.find('.') == std::string_view::npos) {
      lang::fail(keyword->span, fmt::format("`{}` means nothing here", keyword->text),
                 fmt::format("a note is `{0}doc` or `{0}meta.{1}`", prefix, key));
    }
    notes.emplace_back(key, string_in(keyword->children[0]));
  }
  keywords_ = std::move(others);
  return notes;
}

Noted::Noted(Expr& whole)
    : expr(whole.kind == Kind::Noted ? whole.children[0] : whole),
      entries(whole.kind == Kind::Noted ? std::span(whole.children).subspan(1) : std::span<Expr>()) {}

void LiteralReader::open_data(std::string_view location, lang::Span span) {
  const auto refuse = [&](std::string_view why) {
    lang::fail(span, fmt::format("the weights are in '{}', {}", location, why));
  };
  data_.emplace(model_.files.emplace_back(open_data_file(model_.path, location, refuse)));
}

std::optional<Tensor> LiteralReader::tensor(TypeId id, const Expr& elements) {
  const Type& type = model_.types[id];
  if (type.kind != Type::Kind::Tensor || !type.shape) return std::nullopt;
  if (info(type.dtype).bits == 0 && type.dtype != DType::String) return std::nullopt;
  Shape shape;
  for (const Dim dim : *type.shape) shape.push_back(dim.is_constant() ? dim.constant() : -1);
  // No file holds more, and the size in bytes then cannot overflow.
  constexpr int64_t kMaxElements = int64_t{1} << 56;
  if (element_count(shape).value_or(INT64_MAX) > kMaxElements) return std::nullopt;
  if (elements.kind == Kind::Unknown) {
    lang::fail(elements.span, "these elements were left out, as `opgraft show` does with large tensors",
               "`opgraft apply IN -o OUT.graph` writes them all");
  }
  const auto key = string_argument_of(elements, "data");
  if (!key) return read_elements(elements, type.dtype, shape);
  if (!data_)
    lang::fail(elements.span, "the graph names no data file", "add `with (data = \"FILE\")` after its inputs");
  std::optional<Tensor> found = type.dtype == DType::String ? std::nullopt : data_->find(*key, type.dtype, shape);
  if (!found) {
    lang::fail(elements.span, fmt::format("{} holds no such {}", data_->path(), type_text(model_.types, id)),
               "the type was changed, or the data file belongs to another model");
  }
  return found;
}

std::optional<Attribute::Data> LiteralReader::single(const Expr& value, const Op& op, bool is_real) {
  if (value.kind == Kind::String) return std::string(value.text);
  if (value.kind == Kind::Body) return GraphId{};
  if (const auto number = read_integer(value); number && !is_real) return *number;
  if (const auto number = read_real(value)) return rounded_for(op, *number);
  if (value.kind != Kind::Call) return std::nullopt;
  if (value.text == "opaque" && value.children.empty()) return std::monostate{};
  if (const auto name = string_argument_of(value, "attribute")) return AttributeReference{std::string(*name)};
  if (value.children.empty()) return empty_list_named(value.text);
  const auto type = read_type(value.children[0], model_.types);
  if (type && argument_of(value, "type") != nullptr) return *type;
  if (type && value.text == "tensor" && value.children.size() == 2) return tensor(*type, value.children[1]);
  return std::nullopt;
}

std::optional<Attribute::Data> LiteralReader::list(const Expr& value, const Op& op, OperandKind kind) {
  if (value.children.empty()) return empty_list_named(lang::name_of(kind)).value_or(std::vector<int64_t>());
  const bool is_real = kind == OperandKind::Floats || std::any_of(value.children.begin(), value.children.end(),
                                                                  [](const Expr& item) { return !read_integer(item); });
  std::vector<Attribute::Data> items;
  for (const Expr& child : value.children) {
    std::optional<Attribute::Data> item = single(child, op, is_real);
    if (!item) return std::nullopt;
    items.push_back(std::move(*item));
  }
  std::optional<Attribute::Data> result;
  collect<int64_t>(items, result);
  collect<double>(items, result);
  collect<std::string>(items, result);
  collect<Tensor>(items, result);
  collect<GraphId>(items, result);
  return result;
}

std::optional<Attribute> LiteralReader::attribute(std::string_view name, Expr& value, const Op& op,
                                                  const lang::OpVersion* version) {
  Noted noted(value);
  const auto operand = version == nullptr ? std::nullopt : version->find_attribute(name);
  const OperandKind kind = operand ? version->places[*operand].stored : OperandKind::Other;
  std::optional<Attribute::Data> data =
      noted.expr.kind == Kind::List ? list(noted.expr, op, kind) : single(noted.expr, op, kind == OperandKind::Float);
  if (noted.expr.kind == Kind::Name && holds_dtype(version, name)) {
    if (const auto dtype = dtype_named(noted.expr.text)) data = static_cast<int64_t>(*dtype);
  }
  if (!data) return std::nullopt;
  return Attribute{std::string(name), std::move(*data), model_.intern(noted.entries.take_notes())};
}

}  // namespace opgraft::rt::text
