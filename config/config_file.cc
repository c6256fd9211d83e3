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
constexpr int kLongestChain = 16;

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

// TOML++ sorts keys by name. The file's own order decides between an option and its alias, and
// between two rules.
std::vector<std::pair<std::string, const toml::node*>> InOrder(const toml::table& table) {
  std::vector<std::pair<std::string, const toml::node*>> entries;
  for (const auto& [key, node] : table) entries.emplace_back(key.str(), &node);
  std::stable_sort(entries.begin(), entries.end(), [](const auto& a, const auto& b) {
    return a.second->source().begin < b.second->source().begin;
  });
  return entries;
}

class Reader {
 public:
  explicit Reader(const std::string& path)
      : path_(path), folder_(JoinPath(CurrentFolder(), FolderOf(path))) {}

  Status ReadTable(const toml::table& table, const std::string& backend) {
    for (const auto& [name, node] : InOrder(table)) {
      const std::string heading = backend.empty() && node->is_table() ? NormalName(name) : "";
      if (IsOneOf(heading, "backend backends")) {
        KILN_TRY(ReadBackends(*node->as_table()));
      } else if (heading == "kernel") {
        KILN_TRY(ReadRules(*node->as_table()));
      } else if (backend.empty() && name == "extends" && node->is_string()) {
        extended = JoinPath(FolderOf(path_), node->as_string()->get());
      } else {
        KILN_TRY(ReadOption(name, *node, backend));
      }
    }
    return {};
  }

  std::string extended;  // The file whose settings come before these, if any.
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

  Status ReadRules(const toml::table& tables) {
    for (const auto& [pattern, table] : InOrder(tables)) {
      if (!table->is_table()) {
        return Invalid("{}: expected a table such as [kernel.\"softmax*\"], not kernel.{}",
                       Place(*table), pattern);
      }
      for (const auto& [name, node] : InOrder(*table->as_table())) {
        KILN_TRY(ReadOption(Fmt("kernel.{}.{}", pattern, name), *node, ""));
      }
    }
    return {};
  }

  Status ReadOption(const std::string& name, const toml::node& node, const std::string& backend) {
    if (node.is_table()) {
      return Invalid(
          "{}: unknown table [{}]; options stand at the top level, in [backend.NAME] or in "
          "[kernel.\"PATTERN\"]",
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

// `depth` counts the files that extend this one.
Result<RawSettings> ParseWithExtended(std::string_view text, const std::string& path, int depth) {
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
  if (reader.extended.empty()) return std::move(reader.settings);
  if (depth == kLongestChain)
    return Invalid("{} extends itself, by way of other files or not", path);
  const Result<std::string> base = ReadFile(reader.extended, kLargestFile);
  if (!base) return Invalid("{} (the file that {} extends)", base.error().message, path);
  KILN_TRY(RawSettings settings, ParseWithExtended(*base, reader.extended, depth + 1));
  settings.insert(settings.end(), reader.settings.begin(), reader.settings.end());
  return settings;
}

}  // namespace

Result<RawSettings> ParseConfigFile(std::string_view text, const std::string& path) {
  return ParseWithExtended(text, path, 0);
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
