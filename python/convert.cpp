#include "python/convert.hpp"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>

#include <algorithm>
#include <array>

namespace opgraft::python {
namespace {

nb::object from_errors(const char* name) { return nb::module_::import_("opgraft._errors").attr(name); }
nb::object from_natives(const char* name) { return nb::module_::import_("opgraft._natives").attr(name); }

struct NumpyType {
  DType dtype;
  std::string_view name;
};

constexpr std::array<NumpyType, 14> kNumpyTypes{{
    {DType::Bool, "bool"},
    {DType::I8, "int8"},
    {DType::I16, "int16"},
    {DType::I32, "int32"},
    {DType::I64, "int64"},
    {DType::U8, "uint8"},
    {DType::U16, "uint16"},
    {DType::U32, "uint32"},
    {DType::U64, "uint64"},
    {DType::F16, "float16"},
    {DType::F32, "float32"},
    {DType::F64, "float64"},
    {DType::C64, "complex64"},
    {DType::C128, "complex128"},
}};

/// The types that numpy lacks are all narrow, and come as the nearest that holds their values.
nb::object array_of(const Tensor& tensor) {
  if (tensor.dtype() == DType::String) return from_natives("string_array")(tensor.strings(), tensor.shape());
  const auto* type = std::ranges::find(kNumpyTypes, tensor.dtype(), &NumpyType::dtype);
  if (type == kNumpyTypes.end()) {
    const bool is_integer = name_of(tensor.dtype()).find_first_of("iu") == 0;
    return array_of(tensor.cast(is_integer ? DType::I8 : DType::F32));
  }
  const nb::bytes bytes(static_cast<const char*>(nullptr), tensor.byte_size());
  tensor.copy_bytes(PyBytes_AsString(bytes.ptr()));
  return from_natives("array")(bytes, type->name, tensor.shape());
}

struct ArgumentMaker {
  nb::object operator()(Data::None /*none*/) const { return nb::none(); }
  nb::object operator()(const Unknown& unknown) const { return text(unknown.size.empty() ? "?" : unknown.size); }
  nb::object operator()(bool truth) const { return nb::bool_(truth); }
  nb::object operator()(int64_t number) const { return nb::int_(number); }
  nb::object operator()(double number) const { return nb::float_(number); }
  nb::object operator()(const std::string& string) const { return text(string); }
  nb::object operator()(DType dtype) const { return text(name_of(dtype)); }
  nb::object operator()(const Type& type) const { return text(to_text(type)); }
  nb::object operator()(const Tensor& tensor) const { return array_of(tensor); }
  nb::object operator()(Graph /*body*/) const { throw Error("a graph cannot be passed to Python"); }
  nb::object operator()(Value value) const {
    if (const std::optional<Tensor> constant = value.constant()) return array_of(*constant);
    const Type type = value.type();
    return from_natives("Value")(text(value.name()), name_of(type.dtype), type.shape);
  }
  nb::object operator()(const Data::List& items) const {
    nb::list list;
    for (const Data& item : items) list.append(std::visit(*this, item.variant()));
    return list;
  }
};

/// `_natives.plain` has made it one of a few types, and an array a tuple of its dtype, its shape and its bytes.
Data result_of(nb::handle result) {
  if (result.is_none()) return {};
  if (nb::isinstance<nb::bool_>(result)) return nb::cast<bool>(result);
  if (nb::isinstance<nb::int_>(result)) return nb::cast<int64_t>(result);
  if (nb::isinstance<nb::float_>(result)) return nb::cast<double>(result);
  if (nb::isinstance<nb::str>(result)) return nb::cast<std::string>(result);
  if (nb::isinstance<nb::list>(result)) {
    Data::List items;
    for (const nb::handle item : result) items.push_back(result_of(item));
    return items;
  }
  const auto name = nb::cast<std::string>(result[0]);
  const auto* type = std::ranges::find(kNumpyTypes, name, &NumpyType::name);
  if (type == kNumpyTypes.end()) throw Error("an array of " + name + " cannot be a tensor");
  const auto bytes = nb::cast<nb::bytes>(result[2]);
  return Tensor(type->dtype, nb::cast<Tensor::Shape>(result[1]), {bytes.c_str(), bytes.size()});
}

void raise(const char* type, const Error& error) {
  const nb::object exception = from_errors(type)(to_python(error.diagnostics()));
  PyErr_SetObject(exception.type().ptr(), exception.ptr());
}

}  // namespace

nb::object text(std::string_view bytes) {
  return nb::steal(PyUnicode_DecodeUTF8(bytes.data(), static_cast<Py_ssize_t>(bytes.size()), "replace"));
}

nb::list to_python(const std::vector<Diagnostic>& diagnostics) {
  constexpr std::array<std::string_view, 3> kSeverities{"error", "warning", "note"};
  nb::list list;
  for (const Diagnostic& each : diagnostics) {
    list.append(from_errors("Diagnostic")(kSeverities.at(static_cast<size_t>(each.severity)), text(each.message),
                                          text(each.hint), text(each.file), each.line, each.column,
                                          text(render(each))));
  }
  return list;
}

Data call_python(nb::handle function, std::span<const Data> arguments) {
  const nb::gil_scoped_acquire acquire;
  try {
    const nb::object converted = ArgumentMaker()(Data::List(arguments.begin(), arguments.end()));
    return result_of(from_natives("plain")(function(*converted)));
  } catch (const nb::python_error& error) {
    if (error.matches(from_natives("NotKnown"))) throw NotKnown();
    throw;
  }
}

void raise_in_python(const std::exception_ptr& thrown, void* /*payload*/) {
  try {
    std::rethrow_exception(thrown);
  } catch (const UsageError& error) {
    raise("UsageError", error);
  } catch (const Error& error) {
    raise("Error", error);
  }
}

}  // namespace opgraft::python
