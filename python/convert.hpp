// Data and errors on their way between C++ and Python.
#pragma once

#include <nanobind/nanobind.h>

#include <exception>
#include <opgraft/opgraft.hpp>
#include <span>
#include <string_view>
#include <vector>

namespace opgraft::python {

namespace nb = nanobind;

/// A model's names need not be UTF-8; such bytes become U+FFFD.
nb::object text(std::string_view bytes);

/// A list of `opgraft.Diagnostic`.
nb::list to_python(const std::vector<Diagnostic>& diagnostics);

/// Takes the GIL. What the function raises comes out of the run as it is, unless it is `opgraft.NotKnown`.
Data call_python(nb::handle function, std::span<const Data> arguments);

/// Turns an `Error` into an `opgraft.Error`.
void raise_in_python(const std::exception_ptr& thrown, void* payload);

}  // namespace opgraft::python
