// Loading and launching.
#include <nanobind/stl/optional.h>

#include "arguments.h"
#include "bindings.h"
#include "kiln/runtime/module.h"

namespace kiln::python {
namespace {

int64_t ToExtent(nb::handle number) {
  const int64_t extent = PyNumber_AsSsize_t(number.ptr(), nullptr);
  if (extent == -1 && PyErr_Occurred() != nullptr) nb::raise_python_error();
  return extent;
}

Dim3 ToSize(nb::handle size) {
  if (size.is_none()) return kNotGiven;
  if (!nb::isinstance<nb::tuple>(size) && !nb::isinstance<nb::list>(size)) return ToExtent(size);
  std::array<int64_t, 3> extents = {1, 1, 1};
  const size_t count = nb::len(size);
  if (count < 1 || count > extents.size()) {
    Raise({ErrorCode::kInvalidArgument, "a grid, block or cluster has one to three dimensions"});
  }
  for (size_t i = 0; i < count; ++i) extents[i] = ToExtent(size[i]);
  return {extents[0], extents[1], extents[2]};
}

// The GIL is held: a launch takes less time than handing it over and getting it back can.
void Launch(const Kernel& kernel, const nb::args& values, nb::handle grid, nb::handle block,
            uint64_t shared_bytes, nb::handle stream, nb::handle cluster, bool cooperative,
            bool programmatic, std::optional<int> priority) {
  const KernelArguments arguments(kernel.info(), values, stream);
  const LaunchConfig config = {ToSize(grid),    ToSize(block), shared_bytes, arguments.stream(),
                               ToSize(cluster), cooperative,   programmatic, priority};
  Unwrap(kernel.LaunchArguments(config, arguments.list()));
}

}  // namespace

void BindRuntime(nb::module_& module) {
  using nb::literals::operator""_a;
  nb::class_<Kernel>(module, "Kernel")
      .def_prop_ro("info", &Kernel::info)
      .def("launch", Launch, "arguments"_a, "grid"_a, "block"_a = nb::none(), "shared_bytes"_a = 0,
           "stream"_a = nb::none(), "cluster"_a = nb::none(), "cooperative"_a = false,
           "programmatic"_a = false, "priority"_a = nb::none());
  nb::class_<Module>(module, "Module")
      .def("kernel", [](const Module& loaded, std::string_view name) {
        return Unwrap(WithoutGil([&] { return loaded.GetKernel(name); }));
      });
  module.def("load", [](const Artifact& artifact) {
    return Unwrap(WithoutGil([&] { return Module::Load(artifact); }));
  });
  module.def("load", [](const Bundle& bundle) {
    return Unwrap(WithoutGil([&] { return Module::Load(bundle); }));
  });
}

}  // namespace kiln::python
