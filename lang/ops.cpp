#include "lang/ops.hpp"

#include <algorithm>
#include <array>
#include <bit>

namespace opgraft::lang {
namespace {

constexpr uint64_t bits_of(std::initializer_list<DType> dtypes) {
  uint64_t bits = 0;
  for (const DType dtype : dtypes) bits |= uint64_t{1} << static_cast<unsigned>(dtype);
  return bits;
}

}  // namespace

std::string_view name_of(OperandKind kind) {
  static constexpr std::array<std::string_view, 17> kNames = {
      "value", "int",  "float",  "string",  "bool", "dtype",   "axis",   "tensor", "graph",
      "type",  "ints", "floats", "strings", "axes", "tensors", "graphs", "other"};
  return kNames[static_cast<size_t>(kind)];
}

bool is_list(OperandKind kind) { return kind >= OperandKind::Ints && kind <= OperandKind::Graphs; }

std::span<const std::string_view> trait_names() {
  static constexpr std::array<std::string_view, 6> kNames = {"commutative", "elementwise", "random",
                                                             "stateful",    "keep",        "delay"};
  return kNames;
}

std::optional<TypeSet> TypeSet::named(std::string_view name) {
  using enum DType;
  if (name == "float") return TypeSet{bits_of({F16, BF16, F32, F64})};
  if (name == "signed") return TypeSet{bits_of({I8, I16, I32, I64})};
  if (name == "unsigned") return TypeSet{bits_of({U8, U16, U32, U64})};
  if (name == "any") return TypeSet{~bits_of({Unknown})};
  if (name == "other") return TypeSet{bits_of({Unknown})};
  if (const std::optional<DType> dtype = dtype_named(name)) return TypeSet{bits_of({*dtype})};
  return std::nullopt;
}

DType TypeSet::only() const {
  return std::has_single_bit(bits) ? static_cast<DType>(std::countr_zero(bits)) : DType::Unknown;
}

std::optional<uint32_t> OpVersion::find_attribute(std::string_view name) const {
  for (uint32_t i = 0; i < places.size(); ++i) {
    if (places[i].kind == Place::Kind::Attribute && places[i].stored_name == name) return i;
  }
  return std::nullopt;
}

std::optional<uint32_t> OpFamily::find(std::string_view operand) const {
  for (uint32_t i = 0; i < operands.size(); ++i) {
    if (operands[i].name == operand) return i;
  }
  return std::nullopt;
}

const OpVersion& OpFamily::newest() const {
  return *std::max_element(versions.begin(), versions.end(), [](const OpVersion& a, const OpVersion& b) {
    return a.item->opsets.first < b.item->opsets.first;
  });
}

bool OpFamily::requires_operand(uint32_t operand) const {
  const auto is_excused = [&](const OpVersion& v) {
    return domain.empty() && v.item->opsets.last < kOldestOpsetInUse && &v != &newest();
  };
  return std::all_of(versions.begin(), versions.end(),
                     [&](const OpVersion& v) { return v.places[operand].required || is_excused(v); });
}

std::pair<std::string_view, std::string_view> split_domain(std::string_view name) {
  const size_t dot = name.rfind('.');
  if (dot == std::string_view::npos) return {"", name};
  return {name.substr(0, dot), name.substr(dot + 1)};
}

OpFamily& OpTable::add(std::string_view name) {
  OpFamily& family = families_.emplace_back(OpFamily{.name = name, .domain = split_domain(name).first});
  by_name_[name] = &family;
  return family;
}

OpFamily* OpTable::find(std::string_view name) {
  const auto found = by_name_.find(name);
  return found == by_name_.end() ? nullptr : found->second;
}

const OpFamily* OpTable::find(std::string_view name) const { return const_cast<OpTable*>(this)->find(name); }

void OpTable::index(const OpFamily& family) {
  for (const OpVersion& version : family.versions) by_stored_name_[version.stored_name].push_back(&version);
}

std::vector<const OpVersion*> OpTable::versions_of(std::string_view domain, std::string_view stored_name,
                                                   int opset) const {
  const auto found = by_stored_name_.find(stored_name);
  if (found == by_stored_name_.end()) return {};
  std::vector<const OpVersion*> versions = found->second;
  std::erase_if(versions, [&](const OpVersion* v) { return v->family->domain != domain || !v->covers(opset); });
  return versions;
}

}  // namespace opgraft::lang
