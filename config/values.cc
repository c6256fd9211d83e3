#include "kiln/config/values.h"

#include <algorithm>
#include <charconv>
#include <cmath>

#include "kiln/support/arch.h"
#include "kiln/support/file.h"

namespace kiln {
namespace {

struct Unit {
  std::string_view names;
  double factor;
};
constexpr Unit kTimeUnits[] = {
    {"s sec seconds", 1e3}, {"ms", 1}, {"m min minutes", 6e4}, {"h hours", 3.6e6}};
constexpr Unit kSizeUnits[] = {{"b bytes", 1},
                               {"k kb kib", 0x1p10},
                               {"m mb mib", 0x1p20},
                               {"g gb gib", 0x1p30},
                               {"t tb tib", 0x1p40}};

// A number with a unit; the first unit where it has none.
template <size_t N>
std::optional<std::string> ParseAmount(std::string_view text, const Unit (&units)[N], double most) {
  double number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc()) return std::nullopt;
  const std::string name = Lower(Trim(text.substr(end - text.data())));
  for (const Unit& unit : units) {
    const double amount = std::ceil(number * unit.factor);
    if ((name.empty() || IsOneOf(name, unit.names)) && number >= 0 && amount <= most) {
      return std::to_string(static_cast<int64_t>(amount));
    }
    if (name.empty()) break;
  }
  return std::nullopt;
}

std::string_view Unquote(std::string_view text) {
  const bool quoted = text.size() >= 2 && (text[0] == '"' || text[0] == '\'') &&
                      text.find(text[0], 1) == text.size() - 1;
  return quoted ? text.substr(1, text.size() - 2) : text;
}

std::string ResolvePath(std::string_view path, const ValueContext& context) {
  if (!context.home.empty() && (path == "~" || path.starts_with("~/"))) {
    return std::string(context.home).append(path.substr(1));
  }
  return path.empty() ? "" : JoinPath(context.folder, path);
}

Result<std::string> ParseInRange(std::string_view text, std::string_view domain) {
  const Strings bounds = Split(domain, " ");
  const std::optional<int64_t> number = ParseInteger(text);
  if (number && (bounds.empty() ||
                 (number >= ParseInteger(bounds[0]) && number <= ParseInteger(bounds[1])))) {
    return std::to_string(*number);
  }
  if (bounds.empty()) return Invalid("expected a whole number");
  return Invalid("expected a whole number from {} to {}", bounds[0], bounds[1]);
}

Result<std::string> ParseScalar(const OptionSpec& spec, std::string_view text,
                                const ValueContext& context) {
  const std::optional<bool> boolean = ParseBoolean(text);
  switch (spec.type) {
    case OptionType::kBool:
      if (!boolean) return Invalid("expected true or false");
      return std::string(*boolean ? "true" : "false");
    case OptionType::kInteger:
      return ParseInRange(text, spec.domain);
    case OptionType::kThreads:
      if (boolean && !ParseInteger(text)) return std::string(*boolean ? "0" : "1");
      return ParseInRange(text, "0 1024");
    case OptionType::kChoice:
      for (const std::string& choice : {Lower(text), "c++" + Lower(text)}) {
        if (IsOneOf(choice, spec.domain)) return choice;
      }
      return Invalid("expected one of {}", spec.TypeName());
    case OptionType::kArch: {
      if (IsOneOf(Lower(text), "native auto")) return std::string();
      const Result<Arch> arch = Arch::Parse(text);
      if (!arch) return Invalid("expected an architecture such as sm_90, sm_90a or compute_90");
      return arch->Name();
    }
    case OptionType::kSeconds:
      if (auto amount = ParseAmount(text, kTimeUnits, 1e12)) return *amount;
      return Invalid("expected seconds, such as 30 or 0.5");
    case OptionType::kBytes:
      if (auto amount = ParseAmount(text, kSizeUnits, 0x1p60)) return *amount;
      return Invalid("expected a size, such as 512 MiB or 4 GiB");
    case OptionType::kSwitchOrPath:
      if (boolean || text == "-") return std::string(boolean.value_or(true) ? "true" : "false");
      return ResolvePath(text, context);
    case OptionType::kPath:
      return ResolvePath(text, context);
    default:
      return spec.Is(kOfRoute) ? Lower(text) : std::string(text);  // Backends' names ignore case.
  }
}

// An item of a list is one flag, unless it is plainly several: "-Xptxas -v", "-D N=4".
bool HoldsSeveralFlags(std::string_view item) {
  const Strings words = Split(item, " \t");
  return words.size() > 1 && item.starts_with('-') &&
         (words[1].starts_with('-') || words[0].find_first_of("=/.") == std::string::npos);
}

Result<Strings> SplitItem(const OptionSpec& spec, const std::string& item, bool is_list_item,
                          const ValueContext& context) {
  if (spec.type == OptionType::kNames) return Split(Unquote(Trim(item)), ", \t\r\n");
  if (spec.type == OptionType::kFlags) {
    return is_list_item && !HoldsSeveralFlags(item) ? Strings{item} : ShellSplit(item);
  }
  if (is_list_item) return Strings{item};
  const std::string_view text = Trim(item);
  const bool quoted = text.starts_with('"') || text.starts_with('\'') || text.ends_with('"') ||
                      text.ends_with('\'');
  if (spec.type == OptionType::kPaths) {
    if (!quoted) return Split(text, ":");
    return ShellSplit(ReplaceAll(ReplaceAll(text, "\":\"", "\" \""), "':'", "' '"));
  }
  if (spec.name == option::kDefineMacro && !context.is_variable)
    return SplitMacros(Unquote(text), ' ');
  return context.is_variable ? ShellSplit(text) : Strings{std::string(Unquote(text))};
}

}  // namespace

Strings SplitMacros(std::string_view text, char separator) {
  const Strings parts = Split(text, {&separator, 1});
  const auto is_definition = [](const std::string& part) {
    const auto end = std::ranges::find_if_not(part, IsWordCharacter);
    return end != part.begin() && end != part.end() && *end == '=' && end[1] != '=';
  };
  const bool is_plain = text.find_first_of("\"'({") == std::string_view::npos;
  return is_plain && std::ranges::all_of(parts, is_definition) ? parts : Strings{std::string(text)};
}

Result<Strings> ParseValue(const OptionSpec& spec, const Option& given,
                           const ValueContext& context) {
  Strings values;
  for (const std::string& item : given.values) {
    if (item.find('\0') != std::string::npos) return Invalid("a value cannot hold a NUL byte");
    if (!spec.IsList()) continue;
    KILN_TRY(const Strings parts, SplitItem(spec, item, given.is_list, context));
    for (const std::string& part : parts) {
      if (part.empty()) continue;
      // A header that is not beside the config file is looked for on the include path.
      const bool is_path = spec.type == OptionType::kPaths ||
                           (spec.name == option::kPreInclude && IsFile(ResolvePath(part, context)));
      values.push_back(is_path ? ResolvePath(part, context) : part);
    }
  }
  if (spec.IsList()) return values;
  if (given.values.size() != 1) return Invalid("expected one value, not a list");
  KILN_TRY(std::string value, ParseScalar(spec, Unquote(Trim(given.values[0])), context));
  if (!value.empty()) values.push_back(std::move(value));
  return values;
}

std::string ShowValue(const OptionSpec& spec, const Strings& values) {
  if (spec.IsList()) return ShellJoin(values);
  if (values.empty()) return "";
  if (spec.Is(kSecret)) return "(hidden)";
  const std::optional<int64_t> number = ParseInteger(values[0]);
  if (spec.type == OptionType::kBytes && number) return ByteCount(*number);
  if (spec.type == OptionType::kSeconds && number) {
    return Fmt("{}", static_cast<double>(*number) / 1000);
  }
  return values[0];
}

}  // namespace kiln
