// These are plain methods, since nanobind's dispatch of keywords costs as much as the rest of
// Kiln's part.
#include "launch.h"

#include <algorithm>

namespace kiln::python {
namespace {

int64_t ToExtent(nb::handle number) {
  int overflow = 0;
  const int64_t extent = PyLong_AsLongLongAndOverflow(number.ptr(), &overflow);
  if (overflow != 0) return overflow > 0 ? INT64_MAX : INT64_MIN;
  if (extent != -1 || PyErr_Occurred() == nullptr) return extent;
  if (PyErr_ExceptionMatches(PyExc_TypeError) == 0) nb::raise_python_error();
  PyErr_Clear();
  RaiseWrongType("a size is an int", number);
}

[[gnu::noinline]] Dim3 ToSizeOfAnyRank(nb::handle size) {
  if (!nb::isinstance<nb::tuple>(size) && !nb::isinstance<nb::list>(size)) return ToExtent(size);
  std::array<int64_t, 3> extents = {1, 1, 1};
  const size_t count = nb::len(size);
  if (count < 1 || count > extents.size()) {
    Raise({ErrorCode::kInvalidArgument, "a grid, block or cluster has one to three dimensions"});
  }
  for (size_t i = 0; i < count; ++i) extents[i] = ToExtent(size[i]);
  return {extents[0], extents[1], extents[2]};
}

Dim3 ToSize(nb::handle size) {
  return PyLong_CheckExact(size.ptr()) ? ToExtent(size) : ToSizeOfAnyRank(size);
}

enum class Keyword : uint8_t {
  kGrid,
  kBlock,
  kStream,
  kSharedBytes,
  kCluster,
  kCooperative,
  kProgrammatic,
  kPriority,
};

Keyword ToKeyword(nb::handle name) {
  static constexpr std::array kNames = {"grid",    "block",       "stream",       "shared_bytes",
                                        "cluster", "cooperative", "programmatic", "priority"};
  // Python interns the keywords that a program spells out, so those are known by their address.
  static const auto interned = [] {
    std::array<PyObject*, kNames.size()> names = {};
    std::ranges::transform(kNames, names.begin(), PyUnicode_InternFromString);
    return names;
  }();
  auto index = std::ranges::find(interned, name.ptr()) - interned.begin();
  if (index == std::ssize(kNames))
    index = std::ranges::find(kNames, BytesOf(name)) - kNames.begin();
  if (index == std::ssize(kNames)) {
    nb::raise_type_error("a launch has no keyword %s", std::string(BytesOf(name)).c_str());
  }
  return static_cast<Keyword>(index);
}

// A call as METH_FASTCALL passes it.
struct FastCall {
  nb::handle self;
  std::span<PyObject* const> positional;
  PyObject* names;  // Of the keywords, whose values follow the positional ones. Null for none.

  // Python has checked the type of `self` already, which is most of what nb::cast would do.
  template <class T>
  const T& Self() const {
    if (!nb::inst_ready(self)) nb::raise_type_error("the object has not been initialised");
    return *nb::inst_ptr<T>(self);
  }

  Py_ssize_t keyword_count() const { return names != nullptr ? Py_SIZE(names) : 0; }
  nb::handle name(Py_ssize_t index) const { return PyTuple_GetItem(names, index); }
  nb::handle keyword(Py_ssize_t index) const {
    return (positional.data() + positional.size())[index];
  }
};

// The stream has a choice of its own, which the arguments have a say in.
LaunchConfig ReadKeywords(const FastCall& call, StreamChoice& stream) {
  LaunchConfig config;
  bool has_grid = false;
  for (Py_ssize_t i = 0, count = call.keyword_count(); i < count; ++i) {
    const nb::handle value = call.keyword(i);
    switch (ToKeyword(call.name(i))) {
      case Keyword::kGrid:
        config.grid = ToSize(value);
        has_grid = true;
        break;
      case Keyword::kBlock:
        config.block = ToOptionalSize(value);
        break;
      case Keyword::kStream:
        if (!value.is_none()) stream.Fix(value);
        break;
      case Keyword::kSharedBytes:
        config.shared_bytes = ToExtent(value);
        break;
      case Keyword::kCluster:
        config.cluster = ToOptionalSize(value);
        break;
      case Keyword::kCooperative:
        config.cooperative = static_cast<bool>(nb::bool_(value));
        break;
      case Keyword::kProgrammatic:
        config.programmatic = static_cast<bool>(nb::bool_(value));
        break;
      case Keyword::kPriority:
        if (!value.is_none()) config.priority = static_cast<int>(ToExtent(value));
        break;
    }
  }
  if (!has_grid) nb::raise_type_error("a launch needs the keyword grid");
  return config;
}

// Reads the keywords and the arguments that `launch` and `prepare` both take, and hands them to
// `use`.
nb::object WithLaunch(const FastCall& call, const auto& use) {
  const auto& kernel = call.Self<PythonKernel>();
  const KernelInfo& info = kernel.info();
  StreamChoice stream;
  LaunchConfig config = ReadKeywords(call, stream);
  // With another count, a value would be held against the wrong parameter before the count is.
  if (call.positional.size() != info.params.size()) {
    const std::vector<Argument> blanks(call.positional.size());
    UnwrapWithoutGil([&] { return kernel.LaunchArguments(config, blanks); });
  }
  KernelArguments arguments(info, call.positional, stream);
  config.stream = stream.Get();
  return use(kernel, config, arguments, stream);
}

nb::object Launch(const FastCall& call) {
  return WithLaunch(call, [](const Kernel& kernel, const LaunchConfig& config,
                             KernelArguments& arguments, const StreamChoice&) {
    UnwrapWithoutGil([&] { return kernel.LaunchArguments(config, arguments.list()); });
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
    PreparedLaunch launch =
        UnwrapWithoutGil([&] { return kernel.PrepareArguments(config, arguments.list()); });
    std::unique_ptr<Prepared> prepared(
        new Prepared{PythonKernel(kernel), std::move(launch), stream});
    for (PyObject* value : call.positional) {
      prepared->owners.push_back(OwnerOf(value, arguments.exports()));
    }
    prepared->has_exports = !arguments.exports().empty();
    return nb::cast(prepared.release(), nb::rv_policy::take_ownership);
  });
}

nb::object LaunchPrepared(const FastCall& call) {
  const auto& prepared = call.Self<Prepared>();
  nb::handle stream = Py_None;
  if (!call.positional.empty() || call.names != nullptr) {
    const auto count = std::ssize(call.positional) + call.keyword_count();
    if (count > 1 || (call.keyword_count() == 1 && BytesOf(call.name(0)) != "stream")) {
      nb::raise_type_error("a prepared launch takes only a stream; change an argument with set()");
    }
    if (count == 1) stream = call.positional.empty() ? call.keyword(0) : call.positional[0];
  }
  Stream chosen = stream.is_none() ? prepared.stream.Get() : ToStream(stream);
  std::unique_lock lock = LockWithoutGil(prepared.mutex);
  const Status status = WithoutGil([&] { return prepared.launch.Launch(chosen); });
  std::vector<nb::object> kept;
  if (prepared.has_exports) kept = prepared.owners;
  lock.unlock();  // What follows may run Python code, which may use this launch.
  Unwrap(status);
  if (!kept.empty()) KeepUntilDone(chosen, std::move(kept));
  return nb::none();
}

void SetArgument(Prepared& prepared, size_t index, nb::handle value) {
  PyObject* const pointer = value.ptr();
  KernelArguments argument(prepared.kernel.info(), {&pointer, 1}, prepared.stream, index);
  nb::object owner = OwnerOf(value, argument.exports());
  std::unique_lock lock = LockWithoutGil(prepared.mutex);
  const Status status = prepared.launch.SetArgument(index, argument.list()[0]);
  if (status) {
    std::swap(prepared.owners[index], owner);
    prepared.has_exports = prepared.has_exports || !argument.exports().empty();
  }
  lock.unlock();  // The end of the former owner may run Python code, which may use this launch.
  Unwrap(status);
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
