// A typed key for each built-in option, such as `option::kFastMath`. A misspelt name or a wrong
// type is then a compile error.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>

#include "kiln/support/text.h"

namespace kiln {

// The first four have the values of the plugin interface's `kiln_option_type`.
enum class OptionType : uint8_t {
  kBool,
  kInteger,  // `domain` is "LOW HIGH".
  kText,
  kTexts,
  kChoice,  // `domain` lists the values.
  kArch,
  kThreads,  // A count; true is 0, which stands for every core, and false is 1.
  kSeconds,  // Kept in milliseconds.
  kBytes,
  kPath,
  kSwitchOrPath,
  kPaths,
  kNames,  // A list that commas and spaces also separate.
  kFlags,  // A list that is split as a shell would.
};

// The key of an option of any type.
struct OptionName {
  const char* name;

  constexpr operator std::string_view() const { return name; }
  constexpr bool operator==(std::string_view other) const { return other == name; }
};

template <class T>
struct OptionKey : OptionName {
  // The typed value of an option's canonical texts, of which an unset option may have none.
  static T Read(const Strings& texts) {
    if constexpr (std::is_same_v<T, Strings>) {
      return texts;
    } else if constexpr (std::is_same_v<T, std::string>) {
      return texts.empty() ? "" : texts[0];
    } else if constexpr (std::is_same_v<T, bool>) {
      return !texts.empty() && texts[0] == "true";
    } else {
      return texts.empty() ? std::nullopt : ParseInteger(texts[0]);
    }
  }
};

using BoolKey = OptionKey<bool>;
using NumberKey = OptionKey<std::optional<int64_t>>;
using TextKey = OptionKey<std::string>;
using ListKey = OptionKey<Strings>;

template <OptionType Type>
constexpr auto KeyOfType(const char* name) {
  using enum OptionType;
  if constexpr (Type == kBool) {
    return BoolKey{{name}};
  } else if constexpr (Type == kInteger || Type == kThreads || Type == kSeconds || Type == kBytes) {
    return NumberKey{{name}};
  } else if constexpr (Type == kTexts || Type >= kPaths) {
    return ListKey{{name}};
  } else {
    return TextKey{{name}};
  }
}

namespace option {
#define KILN_OPTION(key, name, type, ...) \
  inline constexpr auto key = KeyOfType<OptionType::type>(name);
#include "kiln/config/builtin_options.inc"
#undef KILN_OPTION
}  // namespace option

}  // namespace kiln
