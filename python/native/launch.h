// What a launch's keywords say, and launches that are checked once.
#pragma once

#include <vector>

#include "arguments.h"
#include "kiln/runtime/kernel.h"

namespace kiln::python {

// From a number, or from up to three of them. None is `kNotGiven`.
Dim3 ToOptionalSize(nb::handle size);

struct Prepared {
  Kernel kernel;
  PreparedLaunch launch;
  StreamChoice stream;
  std::vector<nb::object> owners;  // For each argument, what keeps its memory alive.
  bool has_exports = false;        // Some of those must outlive each launch.
};

// Adds `launch` and `prepare` to the class of kernels, and binds what the second returns.
void BindLaunches(nb::module_& module, nb::handle kernel_class);

}  // namespace kiln::python
