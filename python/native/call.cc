#include "call.h"

namespace kiln::python {
namespace {

// An object counts if its class says how it is spelled, as those of NumPy's numbers do.
bool HasSpelling(nb::handle value) {
  if (nb::isinstance<nb::str>(value) || PyLong_Check(value.ptr()) || PyFloat_Check(value.ptr()))
    return true;
  const nb::handle base = reinterpret_cast<PyObject*>(&PyBaseObject_Type);
  return !nb::getattr(value.type(), "__str__").is(nb::getattr(base, "__str__")) &&
         !nb::hasattr(value, "__len__");
}

std::string ValueText(const std::string& name, nb::handle value) {
  if (PyBool_Check(value.ptr()) || LibraryOf(value, "numpy", "bool_")) {
    return nb::bool_(value) ? "true" : "false";
  }
  if (nb::isinstance<nb::bytes>(value)) return std::string(BytesOf(value));
  if (nb::hasattr(value, "__fspath__")) return PathOf(value);
  if (!HasSpelling(value))
    RaiseWrongType(name + " takes a bool, a number, a str, a path or a list of those", value);
  return std::string(BytesOf(FromPython([&] { return PyObject_Str(value.ptr()); })));
}

// As cuda.core takes macros: a pair is NAME=VALUE.
std::string ItemText(const std::string& name, nb::handle item) {
  if (name != "define_macro" || !nb::isinstance<nb::tuple>(item) || nb::len(item) != 2) {
    return ValueText(name, item);
  }
  const std::string macro = ValueText(name, item[0]);
  return item[1].is_none() ? macro : macro + "=" + ValueText(name, item[1]);
}

}  // namespace

std::string PathOf(nb::handle path) {
  return std::string(BytesOf(FromPython([&] {
    PyObject* bytes = nullptr;
    return PyUnicode_FSConverter(path.ptr(), &bytes) != 0 ? bytes : nullptr;
  })));
}

namespace {

void AddOption(const std::string& name, nb::handle value, const char* origin, Options& options) {
  if (value.is_none()) return;
  const std::string own_name = name.substr(name.rfind('.') + 1);
  if ((name == "kernel" || name.starts_with("kernel.")) && own_name != "define_macro" &&
      LibraryOf(value, "collections.abc", "Mapping")) {
    for (const nb::handle item : value.attr("items")()) {
      AddOption(name + "." + std::string(BytesOf(item[0])), item[1], origin, options);
    }
    return;
  }
  const bool is_macro = own_name == "define_macro";
  const bool is_tuple = nb::isinstance<nb::tuple>(value);
  const bool is_one_macro = is_macro && is_tuple && nb::len(value) == 2;
  const bool is_table = is_macro && LibraryOf(value, "collections.abc", "Mapping");
  if (is_table || nb::isinstance<nb::list>(value) || (is_tuple && !is_one_macro)) {
    std::vector<std::string> items;
    for (const nb::handle item : is_table ? value.attr("items")() : nb::borrow(value)) {
      if (is_table && !nb::isinstance<nb::str>(item[0]))
        RaiseWrongType("a macro's name is a str", item[0]);
      items.push_back(ItemText(own_name, item));
    }
    options.push_back(Option::List(name, std::move(items)));
  } else {
    options.emplace_back(name, ItemText(own_name, value));
  }
  options.back().origin = origin;
}

}  // namespace

void AddOptions(const nb::dict& given, const char* origin, Options& options) {
  for (const auto [key, value] : given)
    AddOption(std::string(BytesOf(key)), value, origin, options);
}

CallOptions::CallOptions(const nb::tuple& request) {
  target = Unwrap(Target::Parse(BytesOf(request[0])));
  options.emit = Unwrap(ParseEmit(BytesOf(request[1])));
  AddOptions(nb::cast<nb::dict>(request[2]), "", options.defaults);
  for (const nb::handle scope : request[3]) {
    AddOptions(nb::cast<nb::dict>(scope), "kiln.options", options.options);
  }
  AddOptions(nb::cast<nb::dict>(request[4]), "", options.options);
}

}  // namespace kiln::python
