// What the parts of the extension module share. It uses Kiln's public headers only.
#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>

#include <array>
#include <string_view>
#include <type_traits>
#include <utility>

#include "kiln/support/result.h"

namespace kiln::python {

namespace nb = nanobind;

// Of the subclass of kiln.Error that stands for the code.
nb::object ToException(const Error& error);
[[noreturn]] void Raise(const Error& error);

template <class T>
T Unwrap(Result<T> result) {
  if (!result) Raise(result.error());
  if constexpr (!std::is_void_v<T>) return std::move(*result);
}

template <class Call>
auto WithoutGil(Call call) {
  const nb::gil_scoped_release release;
  return call();
}

// A log or a path may hold any bytes.
nb::str ToText(std::string_view bytes);

// Of a str or bytes, which must outlive the view.
std::string_view BytesOf(nb::handle text);

void BindArtifacts(nb::module_& module);
void BindCompiler(nb::module_& module);
void BindRuntime(nb::module_& module);

}  // namespace kiln::python
