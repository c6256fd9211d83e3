// kiln._native. python/kiln/_native.pyi has its types and documentation.
#include "bindings.h"

namespace kiln::python {

nb::object ToException(const Error& error) {
  const nb::object errors = FromPython([] { return PyImport_ImportModule("kiln._errors"); });
  const nb::object type = FromPython([&] {
    return PyObject_CallMethod(errors.ptr(), "class_of", "i", static_cast<int>(error.code));
  });
  const nb::str message = ToText(error.message);
  return FromPython(
      [&] { return PyObject_CallFunctionObjArgs(type.ptr(), message.ptr(), nullptr); });
}

void Raise(const Error& error) {
  const nb::object exception = ToException(error);
  PyErr_SetObject(exception.type().ptr(), exception.ptr());
  nb::raise_python_error();
}

void RaiseWrongType(const std::string& expected, nb::handle value) {
  const nb::object type = nb::module_::import_("kiln._errors").attr("WrongTypeError");
  PyErr_SetString(type.ptr(), (expected + ", not " + nb::inst_name(value).c_str()).c_str());
  nb::raise_python_error();
}

nb::handle LibraryOf(nb::handle value, const char* library, const char* type) {
  const nb::handle module = PyDict_GetItemString(PyImport_GetModuleDict(), library);
  const nb::object known = module.is_valid() ? nb::getattr(module, type, nb::none()) : nb::none();
  return !known.is_none() && nb::isinstance(value, known) ? module : nb::handle();
}

nb::str ToText(std::string_view bytes) {
  PyObject* text = PyUnicode_DecodeUTF8(bytes.data(), std::ssize(bytes), "replace");
  if (text == nullptr) nb::raise_python_error();
  return nb::steal<nb::str>(text);
}

std::string_view BytesOf(nb::handle text) {
  if (nb::isinstance<nb::bytes>(text)) {
    const auto bytes = nb::borrow<nb::bytes>(text);
    return {bytes.c_str(), bytes.size()};
  }
  if (!nb::isinstance<nb::str>(text)) {
    RaiseWrongType("expected str or bytes", text);
  }
  Py_ssize_t size = 0;
  const char* data = PyUnicode_AsUTF8AndSize(text.ptr(), &size);
  if (data == nullptr) nb::raise_python_error();
  return {data, static_cast<size_t>(size)};
}

}  // namespace kiln::python

// NOLINTNEXTLINE(performance-unnecessary-value-param): nanobind declares it so.
NB_MODULE(_native, module) {
  // Hosts keep compilers and kernels in registries that outlive the interpreter.
  nanobind::set_leak_warnings(false);
  module.attr("version") = KILN_VERSION;
  kiln::python::BindArtifacts(module);
  kiln::python::BindCompiler(module);
  kiln::python::BindDevice(module);
  kiln::python::BindRuntime(module);
  kiln::python::BindToolCalls(module);
}
