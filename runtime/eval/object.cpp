#include "runtime/eval/object.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>

namespace opgraft::rt {

Object Object::string(std::string text) {
  if (text.size() > kMaxListSize) throw Fault{fmt::format("a string is longer than {} bytes", kMaxListSize)};
  const auto owner = std::make_shared<const std::string>(std::move(text));
  Object object(Kind::String, std::ssize(*owner));
  object.held_ = std::shared_ptr<const void>(owner, owner->data());
  return object;
}

Object Object::list(std::vector<Object> items) {
  size_t weight = 1;
  uint8_t nesting = 0;
  for (const Object& item : items) {
    weight += item.weight();
    nesting = std::max(nesting, item.nesting_);
  }
  if (weight > kMaxListSize) throw Fault{fmt::format("a list holds more than {} items", kMaxListSize)};
  if (nesting >= kMaxListNesting) throw Fault{fmt::format("lists nest more than {} deep", kMaxListNesting)};
  Object object(Kind::List, std::ssize(items), static_cast<uint32_t>(weight));
  object.nesting_ = nesting + 1;
  if (items.empty()) return object;
  const auto owner = std::make_shared<const std::vector<Object>>(std::move(items));
  object.held_ = std::shared_ptr<const void>(owner, owner->data());
  return object;
}

Object Object::dims(std::span<const Dim> dims) {
  std::vector<Object> items;
  items.reserve(dims.size());
  for (const Dim each : dims) items.push_back(dim(each));
  return list(std::move(items));
}

Object Object::outputs(std::vector<Object> items) {
  Object object = list(std::move(items));
  object.stands_for_first_ = true;
  return object;
}

Object Object::bag(std::vector<Object> names_and_operands) {
  Object object = list(std::move(names_and_operands));
  object.kind_ = Kind::Bag;
  return object;
}

Object Object::tensor(Tensor tensor) {
  Object object(Kind::Tensor, 0);
  object.held_ = std::make_shared<const Tensor>(std::move(tensor));
  return object;
}

std::string_view describe(Object::Kind kind) {
  static constexpr std::array<std::string_view, 17> kWords = {
      "none",    "none",    "unknown", "a bool",        "an int",   "a float", "a symbolic dim",  "a string",
      "a list",  "a dtype", "a type",  "a graph value", "a tensor", "a body",  "`**` attributes", "an opaque attribute",
      "`random`"};
  return kWords[static_cast<size_t>(kind)];
}

std::string to_text(const Model& model, const Object& object) {
  using enum Object::Kind;
  switch (object.kind()) {
    case Bool: return object.integer() != 0 ? "true" : "false";
    case Int: return std::to_string(object.integer());
    case Float: {
      const bool is_narrow = object.precision() != DType::Unknown && object.precision() != DType::F64;
      const std::string text =
          is_narrow ? fmt::format("{}", static_cast<float>(object.real())) : fmt::format("{}", object.real());
      return text.find_first_of(".en") == std::string::npos ? text + ".0" : text;
    }
    case Dim: return object.dim().text();
    case String: return fmt::format("\"{}\"", object.text());
    case DType: return std::string(info(object.dtype()).name);
    case Type: return model.types.text(object.type());
    case Value: return std::string(model[object.value()].name);
    case List: {
      std::string text;
      for (const Object& item : object.items()) text += (text.empty() ? "" : ", ") + to_text(model, item);
      return "[" + text + "]";
    }
    default: return std::string(describe(object.kind()));
  }
}

void expected(std::string_view what, const Object& found) {
  throw Fault{fmt::format("expected {}, found {}", what, describe(found.kind()))};
}

}  // namespace opgraft::rt
