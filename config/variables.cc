#include "kiln/config/variables.h"

#include <algorithm>

#include "kiln/support/this_process.h"

namespace kiln {
namespace {

struct SessionEntry {
  std::string name, value, folder;
};

Result<std::vector<SessionEntry>> ReadSession(const Environment& environment,
                                              const char* variable) {
  const Result<Strings> words = ShellSplit(Variable(environment, variable));
  if (!words || words->size() % 3 != 0) {
    return Invalid("{} is for kiln exec to set; unset it", variable);
  }
  std::vector<SessionEntry> entries;
  for (size_t i = 0; i < words->size(); i += 3) {
    entries.push_back({(*words)[i], (*words)[i + 1], (*words)[i + 2]});
  }
  return entries;
}

// `ReadVariables` reports a damaged list.
std::vector<SessionEntry> SessionVariables(const Environment& environment) {
  auto entries = ReadSession(environment, kSessionVariablesVariable);
  return entries ? std::move(*entries) : std::vector<SessionEntry>();
}

std::string FolderFor(std::string_view name, std::string_view value,
                      const std::vector<SessionEntry>& session, const std::string& otherwise) {
  const auto found = std::ranges::find(session, name, &SessionEntry::name);
  return found != session.end() && found->value == value ? found->folder : otherwise;
}

class VariableReader {
 public:
  Status ReadTvm(const std::string& variable, const std::string& value) {
    constexpr Layer kLayer = Layer::kHostVariable;
    // To TVM every value that is not empty is an opt-out, even 0.
    if (variable == "TVM_CUDA_NVCC_NO_FAST_MATH") return OptOut(kLayer, variable, "true");
    if (Trim(value).empty()) return {};
    if (variable == "TVM_CUDA_NVRTC_EXTRA_OPTS") Flags(kLayer, variable, "nvrtc", value);
    if (variable == "TVM_CUDA_PTXAS_EXTRA_OPTS") Flags(kLayer, variable, "ptxas", value);
    if (variable == "TVM_CUDA_COMPILE_MODE") {
      if (!IsOneOf(Lower(Trim(value)), "nvcc nvrtc")) {
        return Invalid("bad value '{}' for {}: expected nvcc or nvrtc", value, variable);
      }
      // It speaks of CUDA source alone, so other inputs need no warning.
      Add(settings_, kLayer, variable, "backend", value).is_reported = false;
    }
    return {};
  }

  Status ReadKiln(const std::string& variable, const std::string& value) {
    constexpr std::string_view kSuffix = "_extra_options";
    const std::string name = NormalName(variable.substr(sizeof("KILN_") - 1));
    if (Trim(value).empty()) return {};
    if (name == "no_fast_math") return OptOut(Layer::kVariable, variable, value);
    if (name == "kernel") return ReadRules(variable, value);
    if (name.starts_with("kernel.")) {
      // A pattern keeps its case.
      Add(settings_, Layer::kVariable, variable, variable.substr(sizeof("KILN_") - 1), value);
    } else if (name.ends_with(kSuffix)) {
      Flags(Layer::kVariable, variable, name.substr(0, name.size() - kSuffix.size()), value);
    } else if (name != "config") {
      Add(settings_, Layer::kVariable, variable, name, value);
    }
    return {};
  }

  // The opt-out comes after the other variables, so that it beats KILN_FAST_MATH.
  RawSettings Take() {
    settings_.insert(settings_.end(), opt_outs_.begin(), opt_outs_.end());
    return std::move(settings_);
  }

 private:
  static RawSetting& Add(RawSettings& list, Layer layer, const std::string& variable,
                         const std::string& name, const std::string& value) {
    list.push_back({.option = {name, value}, .layer = layer});
    list.back().option.origin = variable;
    return list.back();
  }

  // A shell's variable cannot have a pattern in its name, so this one holds PATTERN.OPTION=VALUE.
  Status ReadRules(const std::string& variable, const std::string& value) {
    const Result<Strings> rules = ShellSplit(value);
    if (!rules) return Invalid("in {}, {}", variable, rules.error().message);
    for (const std::string& rule : *rules) {
      const std::string key = rule.substr(0, rule.find('='));
      if (key == rule || !Contains(key, ".")) {
        return Invalid("bad rule '{}' in {}: expected PATTERN.OPTION=VALUE", rule, variable);
      }
      const bool is_whole = key.starts_with("kernel.") && key.find('.') != key.rfind('.');
      Add(settings_, Layer::kVariable, variable, is_whole ? key : "kernel." + key,
          rule.substr(key.size() + 1));
    }
    return {};
  }

  Status OptOut(Layer layer, const std::string& variable, const std::string& value) {
    const std::optional<bool> on = ParseBoolean(value);
    if (!on) return Invalid("bad value '{}' for {}: expected true or false", value, variable);
    if (*on) Add(opt_outs_, layer, variable, "fast_math", "false");
    return {};
  }

  void Flags(Layer layer, const std::string& variable, const std::string& backend,
             const std::string& value) {
    // ptxas also runs inside NVRTC, nvcc and nvJitLink, and its flags are meant for it there too.
    if (backend == "ptxas") {
      Add(settings_, layer, variable, "ptxas_options", value);
    } else {
      Add(settings_, layer, variable, "extra_options", value).backend = backend;
    }
  }

  RawSettings settings_;
  RawSettings opt_outs_;
};

}  // namespace

bool IsPolicyVariable(std::string_view name) {
  return name.starts_with("TVM_CUDA_") ||
         (Upper(name).starts_with("KILN_") && !name.starts_with("KILN_EXEC_"));
}

void RestoreSessionVariables(Environment& environment) {
  for (const SessionEntry& entry : SessionVariables(environment)) {
    if (IsPolicyVariable(entry.name)) environment.emplace(entry.name, entry.value);
  }
}

std::string HomeFolder(const Environment& environment) {
  const std::vector<SessionEntry> session = SessionVariables(environment);
  const auto found = std::ranges::find(session, "HOME", &SessionEntry::name);
  return found != session.end() ? found->value : Variable(environment, "HOME");
}

std::string PackSessionVariables(const Environment& environment, const std::string& folder) {
  const std::vector<SessionEntry> outer = SessionVariables(environment);
  Strings words = {"HOME", HomeFolder(environment), folder};
  for (const auto& [name, value] : environment) {
    if (IsPolicyVariable(name)) Append(words, {name, value, FolderFor(name, value, outer, folder)});
  }
  return ShellJoin(words);
}

Result<RawSettings> ReadVariables(const Environment& environment, bool with_tvm,
                                  const std::string& folder) {
  VariableReader reader;
  for (const auto& [variable, value] : environment) {
    if (value.empty() || !IsPolicyVariable(variable)) continue;
    if (!variable.starts_with("TVM_")) {
      KILN_TRY(reader.ReadKiln(variable, value));
    } else if (with_tvm) {
      KILN_TRY(reader.ReadTvm(variable, value));
    }
  }
  RawSettings settings = reader.Take();
  KILN_TRY(const auto session, ReadSession(environment, kSessionVariablesVariable));
  for (RawSetting& setting : settings) {
    const std::string& variable = setting.option.origin;
    setting.folder = FolderFor(variable, Variable(environment, variable), session, folder);
  }
  KILN_TRY(const auto options, ReadSession(environment, kSessionOptionsVariable));
  for (const SessionEntry& entry : options) {
    settings.push_back({.option = {entry.name, entry.value}, .folder = entry.folder});
    settings.back().option.origin = "--set";
  }
  return settings;
}

}  // namespace kiln
