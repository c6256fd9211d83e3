// These are plain methods, since nanobind's dispatch of keywords costs as much as the rest of
// Kiln's part. They hold the GIL: a launch takes less time than handing it over and getting it back
// can.
#include "launch.h"

namespace kiln::python {
namespace {

int64_t ToExtent(nb::handle number) {
  const int64_t extent = PyNumber_AsSsize_t(number.ptr(), nullptr);
  if (extent != -1 || PyErr_Occurred() == nullptr) return extent;
  if (PyErr_ExceptionMatches(PyExc_TypeError) == 0) nb::raise_python_error();
  PyErr_Clear();
  RaiseWrongType("a size is an int", number);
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

// A call as METH_FASTCALL passes it.
struct FastCall {
  nb::handle self;
  std::span<PyObject* const> positional;
  PyObject* names;  // Of the keywords, whose values follow the positional ones. Null for none.

  Py_ssize_t keyword_count() const { return names != nullptr ? PyTuple_Size(names) : 0; }
  std::string_view name(Py_ssize_t index) const { return BytesOf(PyTuple_GetItem(names, index)); }
  nb::handle keyword(Py_ssize_t index) const {
    return (positional.data() + positional.size())[index];
  }
};

// The stream has a choice of its own, which the arguments have a say in.
LaunchConfig ReadKeywords(const FastCall& call, StreamChoice& stream) {
  LaunchConfig config;
  bool has_grid = false;
  for (Py_ssize_t i = 0, count = call.keyword_count(); i < count; ++i) {
    const std::string_view name = call.name(i);
    const nb::handle value = call.keyword(i);
    if (name == "grid") {
      config.grid = ToSize(value);
      has_grid = true;
    } else if (name == "block" || name == "cluster") {
      (name == "block" ? config.block : config.cluster) = ToOptionalSize(value);
    } else if (name == "shared_bytes") {
      config.shared_bytes = ToExtent(value);
    } else if (name == "stream") {
      if (!value.is_none()) stream.Fix(value);
    } else if (name == "cooperative" || name == "programmatic") {
      (name == "cooperative" ? config.cooperative : config.programmatic) =
          static_cast<bool>(nb::bool_(value));
    } else if (name == "priority") {
      if (!value.is_none()) config.priority = static_cast<int>(ToExtent(value));
    } else {
      nb::raise_type_error("a launch has no keyword %s", std::string(name).c_str());
    }
  }
  if (!has_grid) nb::raise_type_error("a launch needs the keyword grid");
  return config;
}

// Reads the keywords and the arguments that `launch` and `prepare` both take, and hands them to
// `use`.
nb::object WithLaunch(const FastCall& call, const auto& use) {
  const auto& kernel = nb::cast<const Kernel&>(call.self);
  StreamChoice stream;
  LaunchConfig config = ReadKeywords(call, stream);
  // With another count, a value would be held against the wrong parameter before the count is.
  if (call.positional.size() != kernel.info().params.size()) {
    Unwrap(kernel.LaunchArguments(config, std::vector<Argument>(call.positional.size())));
  }
  KernelArguments arguments(kernel.info(), call.positional, stream);
  config.stream = stream.Get();
  return use(kernel, config, arguments, stream);
}

nb::object Launch(const FastCall& call) {
  return WithLaunch(call, [](const Kernel& kernel, const LaunchConfig& config,
                             KernelArguments& arguments, const StreamChoice&) {
    Unwrap(kernel.LaunchArguments(config, arguments.list()));
    if (!arguments.exports().empty()) KeepUntilDone(config.stream, std::move(arguments.exports()));
    return nb::none();
  });
}

nb::object OwnerOf(nb::handle value, const std::vector<nb::object>& exports) {
  nb::list owner;
  owner.append(value);
  for (const nb::object& exported : exports) owner.append(exported);
  return owner;
}

nb::object Prepare(const FastCall& call) {
  return WithLaunch(call, [&](const Kernel& kernel, const LaunchConfig& config,
                              KernelArguments& arguments, const StreamChoice& stream) {
    Prepared prepared = {
        kernel, Unwrap(kernel.PrepareArguments(config, arguments.list())), stream, {}};
    for (PyObject* value : call.positional) {
      prepared.owners.push_back(OwnerOf(value, arguments.exports()));
    }
    prepared.has_exports = !arguments.exports().empty();
    return nb::cast(std::move(prepared));
  });
}

nb::object LaunchPrepared(const FastCall& call) {
  const auto& prepared = nb::cast<const Prepared&>(call.self);
  nb::handle stream = Py_None;
  if (!call.positional.empty() || call.names != nullptr) {
    const auto count = std::ssize(call.positional) + call.keyword_count();
    if (count > 1 || (call.keyword_count() == 1 && call.name(0) != "stream")) {
      nb::raise_type_error("a prepared launch takes only a stream; change an argument with set()");
    }
    if (count == 1) stream = call.positional.empty() ? call.keyword(0) : call.positional[0];
  }
  Stream chosen = stream.is_none() ? prepared.stream.Get() : ToStream(stream);
  Unwrap(prepared.launch.Launch(chosen));
  if (prepared.has_exports) KeepUntilDone(chosen, prepared.owners);
  return nb::none();
}

void SetArgument(Prepared& prepared, size_t index, nb::handle value) {
  PyObject* const pointer = value.ptr();
  KernelArguments argument(prepared.kernel.info(), {&pointer, 1}, prepared.stream, index);
  Unwrap(prepared.launch.SetArgument(index, argument.list()[0]));
  prepared.owners[index] = OwnerOf(value, argument.exports());
  prepared.has_exports = prepared.has_exports || !argument.exports().empty();
}

template <nb::object (*kMethod)(const FastCall&)>
void AddMethod(nb::handle type, const char* name) {
  const auto guarded =
      +[](PyObject* self, PyObject* const* values, Py_ssize_t count, PyObject* names) -> PyObject* {
    try {
      return kMethod({self, {values, values + count}, names}).release().ptr();
    } catch (nb::python_error& error) {
      error.restore();
    } catch (const std::exception& exception) {
      PyErr_SetString(PyExc_TypeError, exception.what());
    }
    return nullptr;
  };
  static PyMethodDef method = {name,
                               reinterpret_cast<PyCFunction>(reinterpret_cast<void (*)()>(guarded)),
                               METH_FASTCALL | METH_KEYWORDS, nullptr};
  type.attr(name) =
      nb::steal(PyDescr_NewMethod(reinterpret_cast<PyTypeObject*>(type.ptr()), &method));
}

}  // namespace

Dim3 ToOptionalSize(nb::handle size) { return size.is_none() ? kNotGiven : ToSize(size); }

void BindLaunches(nb::module_& module, nb::handle kernel_class) {
  using nb::literals::operator""_a;
  AddMethod<Launch>(kernel_class, "launch");
  AddMethod<Prepare>(kernel_class, "prepare");
  AddMethod<LaunchPrepared>(nb::class_<Prepared>(module, "PreparedLaunch")
                                .def("set", SetArgument, "index"_a, "value"_a.none()),
                            "launch");
}

}  // namespace kiln::python
