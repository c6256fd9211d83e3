// Modules, kernels and graphs.
#include <nanobind/stl/optional.h>
#include <nanobind/stl/vector.h>

#include <set>

#include "kiln/runtime/graph.h"
#include "kiln/runtime/module.h"
#include "launch.h"

namespace kiln::python {
namespace {

using nb::literals::operator""_a;

using PythonModule = FreedWithoutGil<Module>;

struct RecordedGraph {
  FreedWithoutGil<Graph> graph;
  StreamChoice stream;
  std::vector<nb::object> owners;
  bool has_exports = false;
};

void Record(RecordedGraph* self, const nb::iterable& given) {
  const nb::tuple all(given);  // Unlike the caller's list, no other thread can change it.
  std::vector<const Prepared*> parts;
  for (const nb::handle item : all) {
    if (!nb::isinstance<Prepared>(item))
      RaiseWrongType("a graph is made of prepared launches", item);
    parts.push_back(&nb::cast<const Prepared&>(item));
  }
  // Each is locked once, and every thread locks them in the same order.
  std::vector<std::unique_lock<std::mutex>> locks;
  for (const Prepared* prepared : std::set(parts.begin(), parts.end())) {
    locks.push_back(LockWithoutGil(prepared->mutex));
  }
  std::vector<const PreparedLaunch*> launches;
  StreamChoice stream;
  std::vector<nb::object> owners;
  bool has_exports = false;
  for (const Prepared* prepared : parts) {
    launches.push_back(&prepared->launch);
    has_exports = has_exports || prepared->has_exports;
    if (!stream.is_made()) stream = prepared->stream;
    owners.insert(owners.end(), prepared->owners.begin(), prepared->owners.end());
  }
  Result<Graph> graph = WithoutGil([&] { return Graph::RecordEach(launches); });
  locks.clear();
  new (self) RecordedGraph{FreedWithoutGil(Unwrap(std::move(graph))), stream, std::move(owners),
                           has_exports};
}

PythonKernel FindKernel(const PythonModule& loaded, std::string_view name, nb::handle signature) {
  std::optional<std::string> text;
  if (nb::isinstance<nb::list>(signature) || nb::isinstance<nb::tuple>(signature)) {
    text = "";
    for (const nb::handle item : signature)
      text->append(text->empty() ? "" : ",").append(BytesOf(item));
  } else if (!signature.is_none()) {
    text = BytesOf(signature);
  }
  return PythonKernel(UnwrapWithoutGil([&] { return loaded.GetKernel(name, text); }));
}

template <class Owner>
PythonMemory FindVariable(const Owner& owner, std::string_view name) {
  return PythonMemory(UnwrapWithoutGil([&] { return owner.GetGlobal(name); }));
}

template <class Code>
PythonModule LoadModule(const Code& code) {
  return PythonModule(UnwrapWithoutGil([&] { return Module::Load(code); }));
}

template <void* DriverHandles::* kHandle>
uintptr_t HandleOf(const PythonKernel& kernel) {
  const DriverHandles handles = UnwrapWithoutGil([&] { return kernel.GetHandles(); });
  return reinterpret_cast<uintptr_t>(handles.*kHandle);
}

void BindKernel(nb::module_& module) {
  nb::class_<Occupancy>(module, "Occupancy")
      .def_ro("blocks_per_multiprocessor", &Occupancy::blocks_per_multiprocessor)
      .def_ro("clusters", &Occupancy::clusters);
  const auto occupancy = [](const PythonKernel& kernel, nb::handle block, uint64_t shared_bytes,
                            nb::handle cluster) {
    const LaunchConfig config = {.block = ToOptionalSize(block),
                                 .shared_bytes = shared_bytes,
                                 .cluster = ToOptionalSize(cluster)};
    return UnwrapWithoutGil([&] { return kernel.GetOccupancy(config); });
  };
  const auto suggest_block = [](const PythonKernel& kernel, uint64_t shared_bytes) {
    return UnwrapWithoutGil([&] { return kernel.SuggestBlock(shared_bytes); });
  };
  BindLaunches(module, nb::class_<PythonKernel>(module, "Kernel")
                           .def_prop_ro("info", &Kernel::info)
                           .def_prop_ro("library_handle", HandleOf<&DriverHandles::library>)
                           .def_prop_ro("handle", HandleOf<&DriverHandles::kernel>)
                           .def_prop_ro("function_handle", HandleOf<&DriverHandles::function>)
                           .def("variable", FindVariable<PythonKernel>)
                           .def("occupancy", occupancy, "block"_a = nb::none(),
                                "shared_bytes"_a = 0, "cluster"_a = nb::none())
                           .def("suggest_block", suggest_block, "shared_bytes"_a = 0));
}

}  // namespace

void BindRuntime(nb::module_& module) {
  BindKernel(module);
  nb::class_<PythonModule>(module, "Module")
      .def("kernel", FindKernel, "name"_a, "signature"_a = nb::none())
      .def("variable", FindVariable<PythonModule>);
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
            UnwrapWithoutGil([&] { return self.graph.Replay(chosen); });
            if (self.has_exports) KeepUntilDone(chosen, self.owners);
          },
          "stream"_a = nb::none());
  module.def("load", LoadModule<Artifact>);
  module.def("load", LoadModule<Bundle>);
}

}  // namespace kiln::python
