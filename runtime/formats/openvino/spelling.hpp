// How IR spells element types, attributes, tensor names and run-time information, each in both directions.
#pragma once

#include <pugixml.hpp>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/graph/model.hpp"

namespace opgraft::rt::openvino {

constexpr std::string_view kDomain = "ov";

/// A part has one of these only where it differs from what the writer would do by itself.
namespace note {
/// Of the model.
constexpr std::string_view kVersion = "ov.version";
/// The name of a Parameter, Const or Result layer. A constant's port has tensor names only if it has this note.
constexpr std::string_view kLayer = "ov.layer";
/// The value's name is not a tensor name. On an input or an output this holds while its name is the note's text.
constexpr std::string_view kNameless = "ov.nameless";
/// A value's other tensor names, and those of them that a Result lists as its own.
constexpr std::string_view kAliases = "ov.aliases", kOutputAliases = "ov.output_aliases";
/// An element type that is no `DType`.
constexpr std::string_view kElementType = "ov.element_type";
/// The shape of a Parameter that has bounds, or of a constant that is held as plain bytes.
constexpr std::string_view kShape = "ov.shape";
/// An attribute as the file has it.
constexpr std::string_view kText = "ov.text";
/// Prefixes for `note_extras`: of a part itself, of the layer that a value or a port stands for, and of an input port.
constexpr std::string_view kOwn = "ov.", kOfLayer = "ov.layer.";
inline std::string of_input(size_t index) { return "ov.input" + std::to_string(index) + "."; }
}  // namespace note

/// IR has two names for each element type, `f32` and `FP32`. These take either.
DType dtype_of(std::string_view name);
std::string element_type_name(std::string_view name);
std::string precision_name(std::string_view name);
/// Empty for a type that IR lacks.
std::string_view element_type_name(DType dtype);

/// The items of a list with commas, without spaces around them.
std::vector<std::string_view> split_list(std::string_view text);

/// IR's attributes are all text. Those that look like numbers or lists of numbers become that.
Attribute read_attribute(Model& model, std::string_view name, std::string_view text);
/// None for data that IR cannot spell.
std::optional<std::string> spell_attribute(const Model& model, const Attribute& attribute);

/// Whether the value's name is a tensor name, and not only its layer's.
bool has_tensor_name(const Model& model, ValueId value);
std::vector<std::string> split_names(std::string_view text);
std::string join_names(std::span<const std::string> names);

/// The elements that say how a layer's bodies are wired, which are kept as attributes of text.
bool is_wiring(std::string_view element);
std::string to_xml(pugi::xml_node node);
/// Throws if `xml` is not well formed.
void append_xml(pugi::xml_node parent, const std::string& xml);

/// Notes whatever an element has besides the attributes and children called `known`. A plain entry of its `rt_info`
/// is `rt.NAME`, which rules can read and set; an attribute is `attribute.NAME`; the rest stays XML.
void note_extras(Notes& notes, std::string_view prefix, pugi::xml_node element,
                 std::initializer_list<std::string_view> known);
void write_extras(const Notes& notes, std::string_view prefix, pugi::xml_node element);

/// Where the constants of the model at `path` are.
std::string weights_path(const std::string& path);

}  // namespace opgraft::rt::openvino
