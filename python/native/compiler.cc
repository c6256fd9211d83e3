// Compiling, with the GIL released and Ctrl-C honoured.
#include "kiln/codegen/compiler.h"

#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/vector.h>
#include <unistd.h>

#include "completions.h"
#include "pickling.h"

namespace kiln::python {
namespace {

Source ToSource(nb::handle source) {
  if (nb::isinstance<Source>(source)) return nb::cast<const Source&>(source);
  if (nb::isinstance<Artifact>(source)) {
    const auto& artifact = nb::cast<const Artifact&>(source);
    return {artifact.format(), "artifact", artifact.image(), {}, {}};
  }
  if (nb::isinstance<nb::str>(source) || nb::isinstance<nb::bytes>(source)) {
    return Source::Detect(std::string(BytesOf(source)), "kernel");
  }
  if (!nb::hasattr(source, "__fspath__")) {
    RaiseWrongType("a source is str, bytes, a path, a Source or an Artifact", source);
  }
  return Unwrap(Source::FromFile(PathOf(source)));
}

nb::object ListOfSources(nb::handle sources) {
  if (nb::isinstance<nb::str>(sources) || nb::isinstance<nb::bytes>(sources) ||
      !nb::isinstance<nb::iterable>(sources)) {
    RaiseWrongType("expected a list of sources", sources);
  }
  return FromPython([&] { return PySequence_List(sources.ptr()); });
}

std::vector<Source> ToSources(nb::handle sources) {
  std::vector<Source> all;
  for (const nb::handle source : ListOfSources(sources)) all.push_back(ToSource(source));
  return all;
}

// A source, or a pair of a source and a dict of its own options.
BatchItem ToBatchItem(nb::handle item) {
  if (!nb::isinstance<nb::tuple>(item) || nb::len(item) != 2) return {ToSource(item), {}};
  if (!nb::isinstance<nb::dict>(item[1])) RaiseWrongType("a source's options are a dict", item[1]);
  BatchItem with_options = {ToSource(item[0]), {}};
  AddOptions(nb::cast<nb::dict>(item[1]), "", with_options.options);
  return with_options;
}

Compiler Create(const std::string& config, const nb::dict& defaults, const nb::dict& options,
                std::optional<Environment> environment, bool tvm_variables,
                std::vector<std::string> hints) {
  CompilerConfig all = {{}, {}, config, std::move(environment), tvm_variables, std::move(hints)};
  // Copied while the GIL keeps os.environ still.
  if (!all.environment) all.environment = CurrentEnvironment();
  AddOptions(defaults, "", all.defaults);
  AddOptions(options, "", all.options);
  return Unwrap(WithoutGil([&] { return Compiler::Create(std::move(all)); }));
}

nb::list CompileMany(const Compiler& compiler, nb::handle given, const nb::tuple& request) {
  std::vector<BatchItem> items;
  for (const nb::handle item : ListOfSources(given)) items.push_back(ToBatchItem(item));
  CallOptions call(request);
  nb::list results;
  for (auto& result :
       call.Run([&] { return compiler.CompileBatch(items, call.target, call.options); })) {
    results.append(ToObject(std::move(result)));
  }
  return results;
}

Bundle CompileBundle(const Compiler& compiler, nb::handle given,
                     const std::vector<std::string>& archs, bool independent,
                     const nb::tuple& request) {
  const std::vector<Source> sources = ToSources(given);
  CallOptions call(request);
  const auto compile = independent ? &Compiler::CompileModules : &Compiler::CompileBundle;
  return Unwrap(
      call.Run([&] { return (compiler.*compile)(sources, archs, call.target, call.options); }));
}

// Everything in the environment that a Compiler reads for its policy, toolkit or cache, and
// what picks nvcc's host compiler and flags.
nb::bytes PolicyVariables() {
  std::string all;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    for (const char* start :
         {"KILN_", "TVM_CUDA_", "CUDA_HOME=", "CUDA_PATH=", "XDG_C", "HOME=", "PATH=", "NVCC_"}) {
      if (**entry == *start && std::string_view(*entry).starts_with(start)) {
        all.append(*entry).push_back('\0');
      }
    }
  }
  return nb::bytes(all.data(), all.size());
}

}  // namespace

void BindCompiler(nb::module_& module) {
  using nb::literals::operator""_a;
  module.def("policy_variables", PolicyVariables);
  module.def("check_rules", [] {
    nb::list warnings;
    for (const std::string& text : Unwrap(CheckRules())) warnings.append(ToText(text));
    return warnings;
  });

  nb::class_<Source>(module, "Source")
      .def(
          "__init__",
          [](Source* self, nb::handle text, std::string name, const nb::dict& headers,
             std::vector<std::string> expressions) {
            Source source = Source::Detect(std::string(BytesOf(text)), std::move(name));
            for (const auto [header, content] : headers) {
              source.headers.push_back(
                  {std::string(BytesOf(header)), std::string(BytesOf(content))});
            }
            source.name_expressions = std::move(expressions);
            new (self) Source(std::move(source));
          },
          "text"_a, "name"_a = "kernel", nb::kw_only(), "headers"_a = nb::dict(),
          "name_expressions"_a = nb::tuple())
      .def_ro("name", &Source::name)
      .def("__getstate__", StateOfSource)
      .def("__setstate__", RestoreSource);

  nb::class_<Completions>(module, "Completions")
      .def(nb::init<>())
      .def(
          "start",
          [](Completions& self, uint64_t number, const Compiler& compiler, nb::handle source,
             const nb::tuple& request) { self.Start(number, compiler, ToSource(source), request); })
      .def("cancel", &Completions::Cancel)
      .def("next", &Completions::Next);

  nb::class_<Compiler>(module, "Compiler")
      .def_static("create", Create, "config"_a, "defaults"_a, "options"_a, "environment"_a.none(),
                  "tvm_variables"_a, "toolkit_hints"_a)
      .def("compile",
           [](const Compiler& compiler, nb::handle given, const nb::tuple& request) {
             const Source source = ToSource(given);
             CallOptions call(request);
             return Unwrap(
                 call.Run([&] { return compiler.Compile(source, call.target, call.options); }));
           })
      .def("compile_many", CompileMany)
      .def("link",
           [](const Compiler& compiler, nb::handle given, const nb::tuple& request) {
             const std::vector<Source> sources = ToSources(given);
             CallOptions call(request);
             return Unwrap(
                 call.Run([&] { return compiler.Link(sources, call.target, call.options); }));
           })
      .def("bundle", CompileBundle)
      .def("explain", [](const Compiler& compiler, nb::handle given, const nb::tuple& request) {
        const std::vector<Source> sources = ToSources(given);
        CallOptions call(request);
        return Unwrap(
            call.Run([&] { return compiler.Explain(sources, call.target, call.options); }));
      });
}

}  // namespace kiln::python
