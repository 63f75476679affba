// `opgraft._core`: the C++ API in as few calls as the Python package needs. Results cross as JSON.
#include <nanobind/nanobind.h>
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>

#include <mutex>
#include <opgraft/opgraft.hpp>

#include "python/convert.hpp"

namespace opgraft::python {
namespace {

using Path = std::filesystem::path;
/// A file, or the bytes of an ONNX model.
using Input = std::variant<nb::bytes, Path>;

/// Does the work without the GIL, but for the moments in which it looks for a Ctrl-C.
template <typename Work>
auto unlocked(const Work& work) {
  const nb::gil_scoped_release release;
  const Interruptible signals([] {
    const nb::gil_scoped_acquire acquire;
    if (PyErr_CheckSignals() != 0) throw nb::python_error();
  });
  return work();
}

/// A way to load the model that does not need the GIL. Weights stay in the `bytes` object, as they would in a file.
std::function<Model()> loader(const Input& input) {
  if (const Path* path = std::get_if<Path>(&input)) return [path = *path] { return Model::load(path); };
  const auto& bytes = std::get<nb::bytes>(input);
  const std::shared_ptr<const void> owner(bytes.inc_ref().ptr(), [](PyObject* object) {
    const nb::gil_scoped_acquire acquire;
    Py_DECREF(object);
  });
  return [owner, view = std::string_view(bytes.c_str(), bytes.size())] {
    return Model::from_onnx(view, "<model>", owner);
  };
}

/// Saving settles names in the model, so threads take turns.
class Rewritten {
 public:
  Report report;
  std::optional<Model> model;

  void save(const Path& path) {
    unlocked([&] {
      const std::scoped_lock lock(mutex_);
      model.value().save(path);
    });
  }

  nb::object to_onnx() {
    nb::object bytes;
    unlocked([&] {
      const std::scoped_lock lock(mutex_);
      model.value().to_onnx([&](size_t size) {
        const nb::gil_scoped_acquire acquire;
        bytes = nb::bytes(static_cast<const char*>(nullptr), size);
        return PyBytes_AsString(bytes.ptr());
      });
    });
    return bytes;
  }

 private:
  std::mutex mutex_;
};

void rewrite(Rewritten& result, const Input& input, const Rules& rules, const ApplyOptions& options,
             const std::optional<Path>& output) {
  const std::function<Model()> load = loader(input);
  if (output) Model::check_ending(*output);
  const auto save = [&](Model& model) {
    if (output) model.save(*output);
    result.model = std::move(model);
  };
  result.report = unlocked([&] { return apply(load, save, rules, options); });
}

/// The caller keeps the functions alive as long as the rules, which leaves their cycles to Python's collector.
Rules compile(const std::vector<std::pair<Path, std::optional<std::string>>>& files, const nb::dict& functions) {
  std::vector<Rules::Source> sources;
  sources.reserve(files.size());
  for (const auto& [path, text] : files) sources.push_back({path, text});
  Natives natives;
  for (const auto [name, entry] : functions) {
    natives.functions.push_back({nb::cast<std::string>(name), nb::cast<size_t>(entry[1]), nb::cast<size_t>(entry[2]),
                                 std::bind_front(call_python, nb::handle(entry[0]))});
  }
  return unlocked([&] { return Rules::compile(sources, natives); });
}

void bind_options(nb::module_& module) {
  nb::class_<ApplyOptions>(module, "Options")
      .def(nb::init<>())
      .def_rw("skip", &ApplyOptions::skip)
      .def_rw("keep", &ApplyOptions::keep)
      .def_rw("expect", &ApplyOptions::expect)
      .def_rw("verify", &ApplyOptions::verify)
      .def_rw("opset", &ApplyOptions::opset)
      .def_rw("inputs", &ApplyOptions::inputs)
      .def_rw("outputs", &ApplyOptions::outputs)
      .def_rw("shape", &ApplyOptions::shapes)
      .def_rw("dim", &ApplyOptions::dims)
      .def_rw("set", &ApplyOptions::set)
      .def_rw("rename", &ApplyOptions::rename)
      .def_rw("pictures", &ApplyOptions::illustrate)
      .def("save_page", [](ApplyOptions& options, const Path& path) { options.page = path; })
      .def("trace_to", [](ApplyOptions& options, nb::handle function) {
        options.trace = [function](const std::string& line) {
          const nb::gil_scoped_acquire acquire;
          function(text(line));
        };
      });
}

void bind_rewritten(nb::module_& module) {
  nb::class_<Rewritten>(module, "Rewritten")
      .def(nb::init<>())
      .def("rewrite", rewrite, nb::arg(), nb::arg(), nb::arg(), nb::arg().none())
      .def("save", &Rewritten::save)
      .def("to_onnx", &Rewritten::to_onnx)
      .def("json", [](const Rewritten& result) { return text(to_json(result.report)); })
      .def("text", [](const Rewritten& result) { return text(to_text(result.report)); })
      .def("html", [](const Rewritten& result) { return text(to_html(result.report)); })
      .def("warnings", [](const Rewritten& result) { return to_python(result.report.warnings); });
}

template <typename Result>
nb::tuple json_and_text(const Result& result) {
  return nb::make_tuple(text(to_json(result)), text(to_text(result)));
}

void bind_queries(nb::module_& module) {
  module.def("find", [](const Input& input, const std::string& pattern, const Rules& rules) {
    return text(unlocked([&, load = loader(input)] {
      Model model = load();
      return to_json(find(model, pattern, rules));
    }));
  });
  module.def("explain", [](const Input& input, const Rules& rules, const std::string& rule, const std::string& at) {
    return json_and_text(unlocked([&, load = loader(input)] {
      Model model = load();
      return explain(model, rules, {rule, at});
    }));
  });
  module.def(
      "compare",
      [](const Input& a, const Input& b, const std::optional<Path>& inputs, uint64_t seed,
         std::optional<double> tolerance) {
        return json_and_text(unlocked([&, first = loader(a), second = loader(b)] {
          return compare(first(), second(), {inputs.value_or(""), seed, tolerance});
        }));
      },
      nb::arg(), nb::arg(), nb::arg().none(), nb::arg(), nb::arg().none());
}

}  // namespace
}  // namespace opgraft::python

NB_MODULE(_core, module) {  // NOLINT(performance-unnecessary-value-param): the macro declares the parameter
  namespace python = opgraft::python;
  nanobind::register_exception_translator(python::raise_in_python);
  nanobind::class_<opgraft::Rules>(module, "Rules").def_static("compile", python::compile);
  python::bind_options(module);
  python::bind_rewritten(module);
  python::bind_queries(module);
}
