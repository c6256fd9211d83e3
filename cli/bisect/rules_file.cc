#include "kiln/cli/bisect/rules_file.h"

#include <algorithm>
#include <map>
#include <set>

#include "kiln/artifact/kernel_names.h"
#include "kiln/cli/json.h"

namespace kiln::cli {
namespace {

std::string WithoutWildcards(std::string_view name) {
  std::string pattern;
  for (const char c : name) {
    if (Contains("*?[\\", {&c, 1})) pattern += '\\';
    pattern += c;
  }
  return pattern;
}

// JSON's strings are also TOML's.
std::string ValueText(const Setting& setting) {
  Strings items;
  for (const std::string& value : setting.values) {
    const std::optional<int64_t> number = ParseInteger(value);
    const bool is_bare =
        IsOneOf(value, "true false") || (number && std::to_string(*number) == value);
    items.push_back(is_bare && !setting.appends ? value : JsonString(value));
  }
  if (setting.appends) return Fmt("[{}]", Join(items, ", "));
  return items.empty() ? "\"\"" : items[0];
}

}  // namespace

std::string Suspect::Pattern() const {
  return WithoutWildcards(kernel.ReadableName()) + (digest_varies ? "" : "@" + kernel.digest);
}

std::vector<Suspect> SuspectsIn(const std::vector<std::vector<LogLine>>& logs) {
  std::map<std::string, std::vector<std::set<std::string>>> digests;  // By name, and then by run.
  for (size_t run = 0; run < logs.size(); ++run) {
    for (const LogLine& line : logs[run]) {
      for (const NamedKernel& kernel : line.kernels) {
        digests.try_emplace(kernel.ReadableName(), logs.size())
            .first->second[run]
            .insert(kernel.digest);
      }
    }
  }
  // A run that has failed early lacks kernels of another, but has none of its own.
  const auto varies = [](const std::vector<std::set<std::string>>& runs) {
    return std::ranges::any_of(runs, [&](const std::set<std::string>& run) {
      return !std::ranges::includes(run, runs[0]) && !std::ranges::includes(runs[0], run);
    });
  };
  std::vector<Suspect> suspects;
  std::set<std::string> patterns;
  for (const std::vector<LogLine>& log : logs) {
    for (const LogLine& line : log) {
      for (const NamedKernel& kernel : line.kernels) {
        Suspect suspect = {kernel, varies(digests[kernel.ReadableName()])};
        if (patterns.insert(suspect.Pattern()).second) suspects.push_back(std::move(suspect));
      }
    }
  }
  return suspects;
}

std::string ShortestPattern(const Suspect& suspect, const std::vector<Suspect>& all) {
  std::string name = WithoutWildcards(suspect.kernel.ReadableName());
  const auto matches = [&](const Suspect& other) {
    return KernelMatcher(other.kernel.name, other.kernel.digest).Matches(name);
  };
  if (std::ranges::count_if(all, matches) == 1) return name;
  return suspect.Pattern();
}

std::string RulesText(const Strings& patterns, const std::vector<Setting>& settings) {
  std::string text;
  for (const std::string& pattern : patterns) {
    text += Fmt("\n[kernel.{}]\n", JsonString(pattern));
    for (const Setting& setting : settings)
      text += Fmt("{} = {}\n", setting.name, ValueText(setting));
  }
  return text;
}

std::string ExtendsLine(const std::string& path) {
  return path.empty() ? "" : Fmt("extends = {}\n", JsonString(path));
}

}  // namespace kiln::cli
