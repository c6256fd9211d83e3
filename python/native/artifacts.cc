// What a compile gives: artifacts, bundles and explanations.
#include <nanobind/stl/vector.h>

#include "bindings.h"
#include "kiln/artifact/bundle.h"
#include "kiln/codegen/explanation.h"
#include "pickling.h"

namespace kiln::python {
namespace {

nb::object ToTuple(const std::optional<Dim3>& size) {
  return size ? nb::object(nb::make_tuple(size->x, size->y, size->z)) : nb::none();
}

nb::list ToTexts(const std::vector<std::string>& items) {
  nb::list texts;
  for (const std::string& item : items) texts.append(ToText(item));
  return texts;
}

Bundle JoinParts(const nb::iterable& given) {
  std::vector<Bundle> parts;
  for (const nb::handle part : given) {
    if (nb::isinstance<Artifact>(part)) {
      parts.push_back(Unwrap(Bundle::Create({nb::cast<Artifact>(part)})));
    } else if (nb::isinstance<Bundle>(part)) {
      parts.push_back(nb::cast<Bundle>(part));
    } else {
      RaiseWrongType("a bundle is joined from artifacts and bundles", part);
    }
  }
  return Unwrap(Bundle::Join(parts));
}

const char* EmitName(Format format) {
  if (format == Format::kPtx) return "ptx";
  return format == Format::kLtoIr ? "ltoir" : "cubin";
}

void BindKernelInfo(nb::module_& module) {
  nb::class_<KernelInfo>(module, "KernelInfo")
      .def_ro("name", &KernelInfo::name)
      .def_ro("registers", &KernelInfo::registers)
      .def_ro("shared_bytes", &KernelInfo::shared_bytes)
      .def_ro("local_bytes", &KernelInfo::local_bytes)
      .def_prop_ro("launch_bounds", [](const KernelInfo& k) { return ToTuple(k.launch_bounds); })
      .def_prop_ro("cluster", [](const KernelInfo& k) { return ToTuple(k.cluster); })
      .def_ro("grid_counts_clusters", &KernelInfo::grid_counts_clusters)
      .def_prop_ro("types",
                   [](const KernelInfo& k) {
                     nb::list types;
                     for (const ParameterType type : k.types) types.append(ParameterTypeName(type));
                     return types;
                   })
      .def_prop_ro("params",
                   [](const KernelInfo& k) {
                     nb::list params;
                     for (const auto& [offset, size] : k.params) {
                       params.append(nb::make_tuple(offset, size));
                     }
                     return params;
                   })
      .def("__repr__", [](const KernelInfo& k) {
        return nb::str("<KernelInfo {}: {} registers, {} bytes shared>")
            .format(k.name, k.registers, k.shared_bytes);
      });
}

void BindExplanation(nb::module_& module) {
  nb::class_<Explanation>(module, "Explanation")
      .def_ro("route", &Explanation::route)
      .def_prop_ro("miss_reason", [](const Explanation& e) { return ToText(e.miss_reason); })
      .def_prop_ro("warnings", [](const Explanation& e) { return ToTexts(e.warnings); })
      .def_prop_ro("error",
                   [](const Explanation& e) {
                     return e.status ? nb::none() : nb::object(ToText(e.status.error().message));
                   })
      .def_prop_ro(
          "_has_compiled",
          [](const Explanation& e) { return !e.steps.empty() && !e.steps.back().output.empty(); })
      .def_prop_ro("values",
                   [](const Explanation& e) {
                     nb::list values;
                     for (const Explanation::Value& v : e.values) {
                       values.append(nb::make_tuple(v.name, ToText(v.value), ToText(v.origin)));
                     }
                     return values;
                   })
      .def("__str__", [](const Explanation& e) { return ToText(e.ToString()); });
}

}  // namespace

void BindArtifacts(nb::module_& module) {
  static constexpr std::array kCacheNames = {"off", "miss", "hit"};
  BindKernelInfo(module);
  BindExplanation(module);
  nb::class_<Artifact>(module, "Artifact")
      .def_prop_ro("image", [](const Artifact& a) { return ToBytes(a.image()); })
      .def_prop_ro("format", [](const Artifact& a) { return EmitName(a.format()); })
      .def_prop_ro("arch", &Artifact::arch)
      .def_prop_ro("kernels", &Artifact::kernels, nb::rv_policy::copy)
      .def_prop_ro("route", &Artifact::route)
      .def_prop_ro("policy", [](const Artifact& a) { return ToText(a.contents().policy); })
      .def_prop_ro("log", [](const Artifact& a) { return ToText(a.log()); })
      .def_prop_ro("warnings", [](const Artifact& a) { return ToTexts(a.warnings()); })
      .def_prop_ro("cache",
                   [](const Artifact& a) { return kCacheNames[static_cast<size_t>(a.cache())]; })
      .def("symbol", &Artifact::Symbol)
      .def_static(
          "parse",
          [](nb::handle image) { return Unwrap(Artifact::Parse(std::string(BytesOf(image)))); })
      .def("__getstate__", StateOfArtifact)
      .def("__setstate__", RestoreArtifact)
      .def("__repr__", [](const Artifact& a) {
        return nb::str("<Artifact: {} for {}, {} kernels>")
            .format(FormatName(a.format()), a.arch(), a.kernels().size());
      });
  nb::class_<Bundle>(module, "Bundle")
      .def_static("parse", [](nb::handle bytes) { return Unwrap(Bundle::Parse(BytesOf(bytes))); })
      .def("serialize", [](const Bundle& b) { return ToBytes(b.Serialize()); })
      .def_static("join", JoinParts)
      .def("__getstate__", [](const Bundle& b) { return ToBytes(b.Serialize()); })
      .def("__setstate__",
           [](Bundle* self, nb::handle bytes) {
             new (self) Bundle(Unwrap(Bundle::Parse(BytesOf(bytes))));
           })
      .def_prop_ro("modules", &Bundle::modules)
      .def_prop_ro("images", &Bundle::images, nb::rv_policy::copy)
      .def_prop_ro("policy", [](const Bundle& b) { return ToText(b.policy()); });
}

}  // namespace kiln::python
