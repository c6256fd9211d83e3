// What a launch's keywords say, and launches that are checked once.
#pragma once

#include <mutex>
#include <vector>

#include "arguments.h"
#include "kiln/runtime/kernel.h"

namespace kiln::python {

// From a number, or from up to three of them. None is `kNotGiven`.
Dim3 ToOptionalSize(nb::handle size);

using PythonKernel = FreedWithoutGil<Kernel>;

struct Prepared {
  PythonKernel kernel;
  // It goes before `kernel`, which keeps the module loaded, so its end never calls the driver.
  PreparedLaunch launch;
  StreamChoice stream;
  std::vector<nb::object> owners;  // For each argument, what keeps its memory alive.
  bool has_exports = false;        // Some of those must outlive each launch.
  // Keeps `set` from changing the arguments while another thread reads them without the GIL.
  mutable std::mutex mutex;
};

// Adds `launch` and `prepare` to the class of kernels, and binds what the second returns.
void BindLaunches(nb::module_& module, nb::handle kernel_class);

}  // namespace kiln::python
