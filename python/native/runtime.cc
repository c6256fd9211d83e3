// Loading and launching.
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
  if (!nb::isinstance<nb::tuple>(size) && !nb::isinstance<nb::list>(size)) return ToExtent(size);
  std::array<int64_t, 3> extents = {1, 1, 1};
  const size_t count = nb::len(size);
  if (count < 1 || count > extents.size()) {
    Raise({ErrorCode::kInvalidArgument, "a grid, block or cluster has one to three dimensions"});
  }
  for (size_t i = 0; i < count; ++i) extents[i] = ToExtent(size[i]);
  return {extents[0], extents[1], extents[2]};
}

// Returns the stream, which the arguments have a say in.
nb::handle ReadKeywords(PyObject* names, PyObject* const* values, LaunchConfig& config) {
  nb::handle stream = Py_None;
  bool has_grid = false;
  const Py_ssize_t count = names != nullptr ? PyTuple_Size(names) : 0;
  for (Py_ssize_t i = 0; i < count; ++i) {
    const std::string_view name = BytesOf(PyTuple_GetItem(names, i));
    const nb::handle value = values[i];
    if (name == "grid") {
      config.grid = ToSize(value);
      has_grid = true;
    } else if (name == "block" || name == "cluster") {
      (name == "block" ? config.block : config.cluster) =
          value.is_none() ? kNotGiven : ToSize(value);
    } else if (name == "shared_bytes") {
      config.shared_bytes = ToExtent(value);
    } else if (name == "stream") {
      stream = value;
    } else if (name == "cooperative" || name == "programmatic") {
      (name == "cooperative" ? config.cooperative : config.programmatic) =
          static_cast<bool>(nb::bool_(value));
    } else if (name == "priority") {
      if (!value.is_none()) config.priority = static_cast<int>(ToExtent(value));
    } else {
      nb::raise_type_error("launch() has no keyword %s", name.data());
    }
  }
  if (!has_grid) nb::raise_type_error("launch() needs the keyword grid");
  return stream;
}

// A plain method, since nanobind's dispatch of keywords costs as much as the rest of Kiln's part.
// The GIL is held: a launch takes less time than handing it over and getting it back can.
PyObject* Launch(PyObject* self, PyObject* const* values, Py_ssize_t count, PyObject* names) {
  try {
    const nb::handle object = self;
    const auto& kernel = nb::cast<const Kernel&>(object);
    LaunchConfig config;
    const nb::handle stream = ReadKeywords(names, values + count, config);
    const KernelArguments arguments(kernel.info(), {values, values + count}, stream);
    config.stream = arguments.stream();
    Unwrap(kernel.LaunchArguments(config, arguments.list()));
    Py_RETURN_NONE;
  } catch (nb::python_error& error) {
    error.restore();
  } catch (const std::exception& exception) {
    PyErr_SetString(PyExc_TypeError, exception.what());
  }
  return nullptr;
}

}  // namespace

void BindRuntime(nb::module_& module) {
  static PyMethodDef launch = {"launch",
                               reinterpret_cast<PyCFunction>(reinterpret_cast<void (*)()>(Launch)),
                               METH_FASTCALL | METH_KEYWORDS, nullptr};
  auto kernel = nb::class_<Kernel>(module, "Kernel").def_prop_ro("info", &Kernel::info);
  kernel.attr("launch") =
      nb::steal(PyDescr_NewMethod(reinterpret_cast<PyTypeObject*>(kernel.ptr()), &launch));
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
