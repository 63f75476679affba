#include "runtime/formats/openvino/spelling.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cctype>

#include "opgraft/error.hpp"
#include "runtime/support/number.hpp"
#include "runtime/support/one_of.hpp"

namespace opgraft::rt::openvino {
namespace {

struct ElementType {
  std::string_view name;
  std::string_view precision;
  DType dtype;
};
constexpr std::array<ElementType, 23> kElementTypes{{
    {"dynamic", "UNSPECIFIED", DType::Unknown},
    {"u1", "BIN", DType::Unknown},
    {"boolean", "BOOL", DType::Bool},
    {"f16", "FP16", DType::F16},
    {"f32", "FP32", DType::F32},
    {"f64", "FP64", DType::F64},
    {"bf16", "BF16", DType::BF16},
    {"i4", "I4", DType::I4},
    {"i8", "I8", DType::I8},
    {"i16", "I16", DType::I16},
    {"i32", "I32", DType::I32},
    {"i64", "I64", DType::I64},
    {"u2", "U2", DType::U2},
    {"u4", "U4", DType::U4},
    {"u8", "U8", DType::U8},
    {"u16", "U16", DType::U16},
    {"u32", "U32", DType::U32},
    {"u64", "U64", DType::U64},
    {"f8e4m3", "F8E4M3", DType::F8E4M3FN},
    {"f8e5m2", "F8E5M2", DType::F8E5M2},
    {"f8e8m0", "F8E8M0", DType::F8E8M0},
    {"f4e2m1", "F4E2M1", DType::F4E2M1},
    {"string", "STRING", DType::String},
}};

const ElementType* find_element_type(std::string_view name) {
  const auto* found = std::find_if(kElementTypes.begin(), kElementTypes.end(), [&](const ElementType& each) {
    return each.name == name || each.precision == name;
  });
  return found == kElementTypes.end() ? nullptr : found;
}

std::string with_case(std::string_view text, int (*change)(int)) {
  std::string changed(text);
  for (char& letter : changed) letter = static_cast<char>(change(static_cast<unsigned char>(letter)));
  return changed;
}

// A model holds flags and element types as integers, so only their names can say how to spell them.
bool is_flag(std::string_view name) {
  return is_one_of(
      name, {"across_channels", "align_corners", "allow_axis_skip", "antialias", "causal", "detect_negative",
             "detect_positive", "exclude-pad", "exclusive", "keep_dims", "linear_before_reset", "m_pythondiv",
             "normalize_variance", "reverse", "special_zero", "stable", "transpose_a", "transpose_b", "use_init_val"});
}

bool is_element_type(std::string_view name) {
  return is_one_of(name, {"destination_type", "index_element_type", "output_type", "variable_type"});
}

template <typename Number>
std::optional<Attribute::Data> parse_numbers(std::span<const std::string_view> items) {
  std::vector<Number> numbers;
  for (const std::string_view item : items) {
    const std::optional<Number> number = parse_number<Number>(item);
    if (!number) return std::nullopt;
    numbers.push_back(*number);
  }
  if (numbers.size() == 1) return numbers.front();
  return numbers;
}

Attribute::Data parse_data(std::string_view name, std::string_view text) {
  if (is_flag(name) && is_one_of(with_case(text, std::tolower), {"true", "false"}))
    return int64_t{text.size() == 4 ? 1 : 0};
  if (is_element_type(name) && dtype_of(text) != DType::Unknown) return static_cast<int64_t>(dtype_of(text));
  // OpenVINO ignores the case of an enumerator, and has written both. Rules see the one that it writes today.
  if (is_one_of(name,
                {"auto_broadcast", "auto_pad", "direction", "pad_mode", "rounding_type", "shape_calculation_mode"}) ||
      (name == "mode" && is_one_of(text, {"NUMPY", "BIDIRECTIONAL", "EXPLICIT"})))
    return with_case(text, std::tolower);
  if (name == "approximation_mode") return with_case(text, std::toupper);
  const std::vector<std::string_view> items = split_list(text);
  if (name == "activations") return std::vector<std::string>(items.begin(), items.end());
  if (auto integers = parse_numbers<int64_t>(items)) return *integers;
  return parse_numbers<double>(items).value_or(std::string(text));
}

std::string spell(int64_t number) { return std::to_string(number); }
std::string spell(double number) { return fmt::format("{:.17g}", number); }
std::string spell(const std::string& text) { return text; }

template <typename Item>
std::optional<std::string> spell_items(const Attribute::Data& data) {
  if (const auto* one = std::get_if<Item>(&data)) return spell(*one);
  const auto* many = std::get_if<std::vector<Item>>(&data);
  if (many == nullptr) return std::nullopt;
  std::string text;
  for (size_t i = 0; i < many->size(); ++i) text += (i > 0 ? ", " : "") + spell((*many)[i]);
  return text;
}

std::optional<std::string> spell_data(std::string_view name, const Attribute::Data& data) {
  if (const auto* number = std::get_if<int64_t>(&data)) {
    if (is_flag(name)) return *number != 0 ? "true" : "false";
    const std::string_view type = is_element_type(name) ? element_type_name(static_cast<DType>(*number)) : "";
    if (!type.empty()) return std::string(type);
  }
  if (auto text = spell_items<int64_t>(data)) return text;
  if (auto text = spell_items<double>(data)) return text;
  return spell_items<std::string>(data);
}

/// The XML attribute that holds the value of an entry of `rt_info`.
const char* value_attribute(std::string_view entry) { return entry == "layout" ? "layout" : "value"; }

bool is_plain_entry(pugi::xml_node entry) {
  const bool has_value = *entry.attribute(value_attribute(entry.attribute("name").value())).value() != '\0';
  return std::string_view(entry.name()) == "attribute" && !entry.first_child() && entry.attribute("name") &&
         std::string_view(entry.attribute("version").value()) == "0" &&
         std::distance(entry.attributes_begin(), entry.attributes_end()) == (has_value ? 3 : 2);
}

}  // namespace

DType dtype_of(std::string_view name) {
  const ElementType* type = find_element_type(name);
  return type != nullptr ? type->dtype : DType::Unknown;
}

std::string element_type_name(std::string_view name) {
  const ElementType* type = find_element_type(name);
  return type != nullptr ? std::string(type->name) : with_case(name, std::tolower);
}

std::string precision_name(std::string_view name) {
  const ElementType* type = find_element_type(name);
  return type != nullptr ? std::string(type->precision) : with_case(name, std::toupper);
}

std::string_view element_type_name(DType dtype) {
  const auto* found = std::find_if(kElementTypes.begin(), kElementTypes.end(),
                                   [&](const ElementType& each) { return each.dtype == dtype; });
  return found != kElementTypes.end() ? found->name : "";
}

std::vector<std::string_view> split_list(std::string_view text) {
  std::vector<std::string_view> items;
  for (size_t start = 0; !text.empty() && start <= text.size();) {
    const size_t end = std::min(text.find(',', start), text.size());
    std::string_view item = text.substr(start, end - start);
    item.remove_prefix(std::min(item.find_first_not_of(' '), item.size()));
    items.push_back(item.substr(0, item.find_last_not_of(' ') + 1));
    start = end + 1;
  }
  return items;
}

Attribute read_attribute(Model& model, std::string_view name, std::string_view text) {
  Attribute attribute{std::string(name), parse_data(name, text)};
  if (spell_data(name, attribute.data) != text)
    attribute.notes = model.intern(Notes{{std::string(note::kText), std::string(text)}});
  return attribute;
}

std::optional<std::string> spell_attribute(const Model& model, const Attribute& attribute) {
  const std::string* text = find_note(model[attribute.notes], note::kText);
  if (text != nullptr && same_data(parse_data(attribute.name, *text), attribute.data)) return *text;
  return spell_data(attribute.name, attribute.data);
}

bool has_tensor_name(const Model& model, ValueId value) {
  const Notes& notes = model[model[value].notes];
  return find_note(notes, note::kNameless) == nullptr &&
         (!model[value].stored || find_note(notes, note::kLayer) != nullptr);
}

std::vector<std::string> split_names(std::string_view text) {
  std::vector<std::string> names(1);
  for (size_t i = 0; i < text.size(); ++i) {
    if (text[i] == ',') {
      names.emplace_back();
    } else {
      if (text.substr(i).starts_with("\\,")) ++i;
      names.back() += text[i];
    }
  }
  std::erase(names, "");
  return names;
}

std::string join_names(std::span<const std::string> names) {
  std::string text;
  for (const std::string& name : names) {
    if (!text.empty()) text += ',';
    for (const char letter : name) text.append(letter == ',' ? "\\" : "").push_back(letter);
  }
  return text;
}

bool is_wiring(std::string_view element) { return element.ends_with("port_map") || element == "back_edges"; }

std::string to_xml(pugi::xml_node node) {
  struct Collector final : pugi::xml_writer {
    std::string text;
    void write(const void* data, size_t size) override { text.append(static_cast<const char*>(data), size); }
  } collector;
  node.print(collector, "", pugi::format_raw);
  return std::move(collector.text);
}

void append_xml(pugi::xml_node parent, const std::string& xml) {
  const pugi::xml_parse_result result =
      parent.append_buffer(xml.data(), xml.size(), pugi::parse_default | pugi::parse_fragment);
  if (!result) throw Error(fmt::format("`{}` is not well-formed XML: {}", xml, result.description()));
}

void note_extras(Notes& notes, std::string_view prefix, pugi::xml_node element,
                 std::initializer_list<std::string_view> known) {
  for (const pugi::xml_attribute attribute : element.attributes()) {
    if (!is_one_of(attribute.name(), known))
      notes.emplace_back(fmt::format("{}attribute.{}", prefix, attribute.name()), attribute.value());
  }
  for (const pugi::xml_node child : element.children()) {
    const std::string_view name = child.name();
    if (is_one_of(name, known) || is_wiring(name) || child.child("layers")) continue;
    if (name != "rt_info" || !child.child("attribute")) {
      notes.emplace_back(fmt::format("{}xml", prefix), to_xml(child));
      continue;
    }
    for (const pugi::xml_node entry : child.children()) {
      if (is_plain_entry(entry)) {
        const char* key = entry.attribute("name").value();
        notes.emplace_back(fmt::format("{}rt.{}", prefix, key), entry.attribute(value_attribute(key)).value());
      } else {
        notes.emplace_back(fmt::format("{}rt", prefix), to_xml(entry));
      }
    }
  }
}

void write_extras(const Notes& notes, std::string_view prefix, pugi::xml_node element) {
  const auto rt_info = [&] {
    return element.child("rt_info") ? element.child("rt_info") : element.append_child("rt_info");
  };
  for (const auto& [whole_key, text] : notes) {
    if (!whole_key.starts_with(prefix)) continue;
    const std::string key = whole_key.substr(prefix.size());
    const std::string name = key.substr(key.find('.') + 1);
    if (key == "xml" || key == "rt") {
      append_xml(key == "rt" ? rt_info() : element, text);
    } else if (key.starts_with("attribute.") && !element.attribute(name.c_str())) {
      element.append_attribute(name.c_str()) = text.c_str();
    } else if (key.starts_with("rt.")) {
      pugi::xml_node entry = rt_info().append_child("attribute");
      entry.append_attribute("name") = name.c_str();
      entry.append_attribute("version") = 0;
      if (!text.empty()) entry.append_attribute(value_attribute(name)) = text.c_str();
    }
  }
}

std::string weights_path(const std::string& path) { return path.substr(0, path.rfind('.')) + ".bin"; }

}  // namespace opgraft::rt::openvino
