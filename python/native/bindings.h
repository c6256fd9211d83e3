// What the parts of the extension module share. It uses only what libkiln.so exports.
#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>

#include <array>
#include <string_view>
#include <type_traits>
#include <utility>

#include "gil.h"
#include "kiln/support/result.h"

namespace kiln::python {

namespace nb = nanobind;

// Of the subclass of kiln.Error that stands for the code.
nb::object ToException(const Error& error);
[[noreturn]] void Raise(const Error& error);
// "EXPECTED, not TYPE", as an exception that is both a kiln.UsageError and a TypeError.
[[noreturn]] void RaiseWrongType(const std::string& expected, nb::handle value);

// The value, or the error as an exception that is not raised.
template <class T>
nb::object ToObject(Result<T> result) {
  return result ? nb::cast(std::move(*result)) : ToException(result.error());
}

template <class T>
T Unwrap(Result<T> result) {
  if (!result) Raise(result.error());
  if constexpr (!std::is_void_v<T>) return std::move(*result);
}

// For a call into the runtime. `call` gives a `Result`, and must not touch a Python object.
template <class Call>
auto UnwrapWithoutGil(Call call) {
  return Unwrap(WithoutGil(call));
}

// For a step of the C API that may run Python code, and gives a new reference or null.
template <class Call>
nb::object FromPython(Call call) {
  PyObject* result = SleepIfExiting(call);
  if (result == nullptr) nb::raise_python_error();
  return nb::steal(result);
}

// A log or a path may hold any bytes.
nb::str ToText(std::string_view bytes);

// Of a str or bytes, which must outlive the view.
std::string_view BytesOf(nb::handle text);

inline nb::bytes ToBytes(std::string_view bytes) { return nb::bytes(bytes.data(), bytes.size()); }

// The library, if the value is of its class. Whoever holds one has imported it.
nb::handle LibraryOf(nb::handle value, const char* library, const char* type);

void BindArtifacts(nb::module_& module);
void BindCompiler(nb::module_& module);
void BindDevice(nb::module_& module);
void BindRuntime(nb::module_& module);
void BindToolCalls(nb::module_& module);

}  // namespace kiln::python
