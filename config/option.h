// Public: options as a host gives them. docs/options.md lists the names.
#pragma once

#include <concepts>
#include <string>
#include <utility>
#include <vector>

namespace kiln {

// `{"fast_math", false}`, `{"define_macro", "N=4"}`. Names and values are checked when used.
struct Option {
  Option() = default;
  Option(std::string name, std::string value) : name(std::move(name)), values{std::move(value)} {}
  Option(std::string name, const char* value) : Option(std::move(name), std::string(value)) {}
  Option(std::string name, std::same_as<bool> auto value)
      : Option(std::move(name), value ? "true" : "false") {}
  template <std::integral Number>
    requires(!std::same_as<Number, bool>)
  Option(std::string name, Number value) : Option(std::move(name), std::to_string(value)) {}

  // Each item stays whole, where one string for a list of flags is split as a shell would.
  static Option List(std::string name, std::vector<std::string> items) {
    Option option(std::move(name), "");
    option.values = std::move(items);
    option.is_list = true;
    return option;
  }

  std::string name;
  std::vector<std::string> values;
  bool is_list = false;
  std::string origin;  // For messages. Empty for the name of the layer.
};

using Options = std::vector<Option>;

}  // namespace kiln
