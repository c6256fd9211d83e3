#include "call.h"

namespace kiln::python {
namespace {

std::string ValueText(nb::handle value) {
  if (PyBool_Check(value.ptr())) return value.is(Py_True) ? "true" : "false";
  if (nb::isinstance<nb::bytes>(value)) return std::string(BytesOf(value));
  return std::string(BytesOf(FromPython([&] { return PyObject_Str(value.ptr()); })));
}

// As cuda.core takes macros: a pair is NAME=VALUE.
std::string ItemText(nb::handle item, bool is_macro) {
  if (!is_macro || !nb::isinstance<nb::tuple>(item) || nb::len(item) != 2) return ValueText(item);
  return ValueText(item[0]) + "=" + ValueText(item[1]);
}

}  // namespace

void AddOptions(const nb::dict& given, const char* origin, Options& options) {
  for (const auto [key, value] : given) {
    if (value.is_none()) continue;
    std::string name(BytesOf(key));
    const bool is_macro = name == "define_macro";
    const bool is_tuple = nb::isinstance<nb::tuple>(value);
    const bool is_one_macro = is_macro && is_tuple && nb::len(value) == 2;
    if (nb::isinstance<nb::list>(value) || (is_tuple && !is_one_macro)) {
      std::vector<std::string> items;
      for (const nb::handle item : value) items.push_back(ItemText(item, is_macro));
      options.push_back(Option::List(std::move(name), std::move(items)));
    } else {
      options.emplace_back(std::move(name), ItemText(value, is_macro));
    }
    options.back().origin = origin;
  }
}

Call::Call(const nb::tuple& request) {
  target = Unwrap(Target::Parse(BytesOf(request[0])));
  options.emit = Unwrap(ParseEmit(BytesOf(request[1])));
  AddOptions(nb::cast<nb::dict>(request[2]), "", options.defaults);
  for (const nb::handle scope : request[3]) {
    AddOptions(nb::cast<nb::dict>(scope), "kiln.options", options.options);
  }
  AddOptions(nb::cast<nb::dict>(request[4]), "", options.options);
}

}  // namespace kiln::python
