// Modules, kernels and graphs.
#include <nanobind/stl/optional.h>
#include <nanobind/stl/vector.h>

#include "kiln/runtime/graph.h"
#include "kiln/runtime/module.h"
#include "launch.h"

namespace kiln::python {
namespace {

using nb::literals::operator""_a;

struct RecordedGraph {
  Graph graph;
  StreamChoice stream;
  std::vector<nb::object> owners;
  bool has_exports = false;
};

void Record(RecordedGraph* self, const nb::iterable& given) {
  const nb::list all(given);
  std::vector<const PreparedLaunch*> launches;
  StreamChoice stream;
  std::vector<nb::object> owners;
  bool has_exports = false;
  for (const nb::handle item : all) {
    if (!nb::isinstance<Prepared>(item))
      RaiseWrongType("a graph is made of prepared launches", item);
    const auto& prepared = nb::cast<const Prepared&>(item);
    launches.push_back(&prepared.launch);
    has_exports = has_exports || prepared.has_exports;
    if (!stream.is_made()) stream = prepared.stream;
    owners.insert(owners.end(), prepared.owners.begin(), prepared.owners.end());
  }
  new (self)
      RecordedGraph{Unwrap(Graph::RecordEach(launches)), stream, std::move(owners), has_exports};
}

Kernel FindKernel(const Module& loaded, std::string_view name, nb::handle signature) {
  std::optional<std::string> text;
  if (nb::isinstance<nb::list>(signature) || nb::isinstance<nb::tuple>(signature)) {
    text = "";
    for (const nb::handle item : signature)
      text->append(text->empty() ? "" : ",").append(BytesOf(item));
  } else if (!signature.is_none()) {
    text = BytesOf(signature);
  }
  return Unwrap(WithoutGil([&] { return loaded.GetKernel(name, text); }));
}

template <void* DriverHandles::* kHandle>
uintptr_t HandleOf(const Kernel& kernel) {
  return reinterpret_cast<uintptr_t>(Unwrap(kernel.GetHandles()).*kHandle);
}

void BindKernel(nb::module_& module) {
  nb::class_<Occupancy>(module, "Occupancy")
      .def_ro("blocks_per_multiprocessor", &Occupancy::blocks_per_multiprocessor)
      .def_ro("clusters", &Occupancy::clusters);
  const auto occupancy = [](const Kernel& kernel, nb::handle block, uint64_t shared_bytes,
                            nb::handle cluster) {
    return Unwrap(kernel.GetOccupancy({.block = ToOptionalSize(block),
                                       .shared_bytes = shared_bytes,
                                       .cluster = ToOptionalSize(cluster)}));
  };
  BindLaunches(module, nb::class_<Kernel>(module, "Kernel")
                           .def_prop_ro("info", &Kernel::info)
                           .def_prop_ro("library_handle", HandleOf<&DriverHandles::library>)
                           .def_prop_ro("handle", HandleOf<&DriverHandles::kernel>)
                           .def_prop_ro("function_handle", HandleOf<&DriverHandles::function>)
                           .def("variable",
                                [](const Kernel& kernel, std::string_view name) {
                                  return Unwrap(kernel.GetGlobal(name));
                                })
                           .def("occupancy", occupancy, "block"_a = nb::none(),
                                "shared_bytes"_a = 0, "cluster"_a = nb::none())
                           .def(
                               "suggest_block",
                               [](const Kernel& kernel, uint64_t shared_bytes) {
                                 return Unwrap(kernel.SuggestBlock(shared_bytes));
                               },
                               "shared_bytes"_a = 0));
}

}  // namespace

void BindRuntime(nb::module_& module) {
  BindKernel(module);
  nb::class_<Module>(module, "Module")
      .def("kernel", FindKernel, "name"_a, "signature"_a = nb::none())
      .def("variable", [](const Module& loaded, std::string_view name) {
        return Unwrap(loaded.GetGlobal(name));
      });
  nb::class_<RecordedGraph>(module, "Graph")
      .def("__init__", Record, "launches"_a)
      .def_prop_ro("handle",
                   [](const RecordedGraph& self) {
                     return reinterpret_cast<uintptr_t>(self.graph.handle());
                   })
      .def(
          "replay",
          [](const RecordedGraph& self, nb::handle stream) {
            Stream chosen = stream.is_none() ? self.stream.Get() : ToStream(stream);
            Unwrap(self.graph.Replay(chosen));
            if (self.has_exports) KeepUntilDone(chosen, self.owners);
          },
          "stream"_a = nb::none());
  module.def("load", [](const Artifact& artifact) {
    return Unwrap(WithoutGil([&] { return Module::Load(artifact); }));
  });
  module.def("load", [](const Bundle& bundle) {
    return Unwrap(WithoutGil([&] { return Module::Load(bundle); }));
  });
}

}  // namespace kiln::python
