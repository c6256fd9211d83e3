#include "kiln/config/config_file.h"

#define TOML_HEADER_ONLY 1
#define TOML_EXCEPTIONS 0
#define TOML_ENABLE_FORMATTERS 0
#include "toml.hpp"

#include <algorithm>

#include "kiln/config/values.h"
#include "kiln/support/file.h"
#include "kiln/support/this_process.h"

namespace kiln {
namespace {

constexpr uint64_t kLargestFile = 1 << 20;

std::optional<std::string> Scalar(const toml::node& node) {
  if (const auto* text = node.as_string()) return text->get();
  if (const auto* boolean = node.as_boolean()) return boolean->get() ? "true" : "false";
  if (const auto* integer = node.as_integer()) return std::to_string(integer->get());
  const auto* real = node.as_floating_point();
  if (real == nullptr) return std::nullopt;
  // The point of `arch = 9.0` matters. What "{:#}" gives depends on the release of fmt.
  const std::string text = Fmt("{}", real->get());
  return ParseInteger(text) ? text + ".0" : text;
}

class Reader {
 public:
  explicit Reader(const std::string& path)
      : path_(path), folder_(JoinPath(CurrentFolder(), FolderOf(path))) {}

  Status ReadTable(const toml::table& table, const std::string& backend) {
    // TOML++ sorts keys by name; the file's own order decides between an option and its alias.
    std::vector<std::pair<std::string, const toml::node*>> entries;
    for (const auto& [key, node] : table) entries.emplace_back(key.str(), &node);
    std::stable_sort(entries.begin(), entries.end(), [](const auto& a, const auto& b) {
      return a.second->source().begin < b.second->source().begin;
    });
    for (const auto& [name, node] : entries) {
      const bool holds_backends = backend.empty() && IsOneOf(NormalName(name), "backend backends");
      KILN_TRY(holds_backends && node->is_table() ? ReadBackends(*node->as_table())
                                                  : ReadOption(name, *node, backend));
    }
    return {};
  }

  RawSettings settings;

 private:
  std::string Place(const toml::node& node) const {
    return Fmt("{}:{}", path_, node.source().begin.line);
  }

  Status ReadBackends(const toml::table& tables) {
    for (const auto& [name, node] : tables) {
      if (!node.is_table()) {
        return Invalid("{}: expected a table such as [backend.nvrtc], not backend.{}", Place(node),
                       name.str());
      }
      KILN_TRY(ReadTable(*node.as_table(), Lower(name.str())));
    }
    return {};
  }

  Status ReadOption(const std::string& name, const toml::node& node, const std::string& backend) {
    if (node.is_table()) {
      return Invalid("{}: unknown table [{}]; options stand at the top level or in [backend.NAME]",
                     Place(node), name);
    }
    Option option = Option::List(name, {});
    option.is_list = node.is_array();
    option.origin = Place(node);
    const auto add = [&](const toml::node& item) -> Status {
      const std::optional<std::string> value = Scalar(item);
      if (!value) return Invalid("{}: {} takes text, numbers or booleans", Place(item), name);
      option.values.push_back(*value);
      return {};
    };
    if (const toml::array* items = node.as_array()) {
      for (const toml::node& item : *items) KILN_TRY(add(item));
    } else {
      KILN_TRY(add(node));
    }
    settings.push_back({std::move(option), Layer::kFile, backend, folder_, backend.empty()});
    return {};
  }

  std::string path_;
  std::string folder_;
};

// TOML cannot have both `backend = "nvcc"` and [backend.nvcc], though users expect to. So the
// tables are read under another name.
std::string RenameBackendTables(std::string_view text) {
  std::string renamed;
  bool in_long_string = false;
  for (const std::string_view line : Lines(text)) {
    const std::string_view start = Trim(line);
    const bool is_header =
        !in_long_string && ReplaceAll(Lower(start), " ", "").starts_with("[backend.");
    renamed += is_header ? "[backends." + std::string(line.substr(line.find('.') + 1)) : line;
    for (const std::string_view quotes : {"\"\"\"", "'''"}) {
      if ((line.size() - ReplaceAll(line, quotes, "").size()) / 3 % 2 == 1) {
        in_long_string = !in_long_string;
      }
    }
  }
  return renamed;
}

// The line is not quoted: it may hold a password.
std::string_view HintFor(std::string_view cause) {
  if (Contains(cause, "escape sequence") || Contains(cause, "unicode scalar")) {
    return "; put text that holds backslashes in single quotes";
  }
  const bool is_of_value = Contains(cause, "parsing value") || Contains(cause, "parsing boolean") ||
                           Contains(cause, "parsing floating-point");
  return is_of_value ? "; in TOML, all but numbers and a lower-case true or false need \"quotes\""
                     : "";
}

}  // namespace

Result<RawSettings> ParseConfigFile(std::string_view text, const std::string& path) {
  if (text.starts_with("\xFF\xFE") || text.starts_with("\xFE\xFF")) {
    return Invalid("{}:1: the file is UTF-16; save it as UTF-8", path);
  }
  const toml::parse_result parsed = toml::parse(RenameBackendTables(WithoutBom(text)));
  if (!parsed) {
    const std::string_view cause = parsed.error().description();
    return Invalid("{}:{}: {}{}", path, parsed.error().source().begin.line, cause, HintFor(cause));
  }
  Reader reader(path);
  KILN_TRY(reader.ReadTable(parsed.table(), ""));
  return std::move(reader.settings);
}

Result<RawSettings> ReadConfigFile(const std::string& named, const Environment& environment,
                                   std::string& path) {
  path = named;
  for (const auto& [variable, value] : environment) {
    if (!named.empty() || Upper(variable) != "KILN_CONFIG") continue;
    const std::string home = Variable(environment, "HOME");
    KILN_TRY(const Strings given,
             ParseValue({.type = OptionType::kPath}, {"", value}, {.home = home}));
    if (!given.empty()) path = given[0];
  }
  if (path.empty()) {
    std::string folder = Variable(environment, "XDG_CONFIG_HOME");
    if (!folder.starts_with('/')) folder = JoinPath(Variable(environment, "HOME"), ".config");
    if (!folder.starts_with('/') || !Stat(folder + "/kiln/kiln.toml")) return RawSettings();
    path = folder + "/kiln/kiln.toml";
  }
  const Result<std::string> text = ReadFile(path, kLargestFile);
  if (!text) {
    return Invalid(
        "{} (the config file{})", text.error().message,
        named.empty() && environment.contains("KILN_CONFIG") ? ", from KILN_CONFIG" : "");
  }
  return ParseConfigFile(*text, path);
}

}  // namespace kiln
