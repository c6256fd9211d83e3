#include "kiln/config/setting.h"

#include <algorithm>

#include "kiln/config/extra_options.h"
#include "kiln/config/values.h"
#include "kiln/support/file.h"

namespace kiln {
namespace {

// What TVM and its descendants keep in a CUDA target for their own use.
constexpr std::string_view kHostAttributes =
    "kind tag keys device model libs host from_device target_device_type mtriple mattr mcpu "
    "max_num_threads max_threads_per_block max_shared_memory_per_block thread_warp_size "
    "registers_per_block l2_cache_size_bytes features system_lib runtime";

constexpr std::string_view kFeaturePrefix = "feature.kiln.";

constexpr uint64_t kLargestOptionsFile = 16 << 20;

bool IsMacro(std::string_view name) {
  return name == option::kDefineMacro || name == option::kUndefineMacro;
}

// Takes "kernel.PATTERN." off the name of a rule, and returns the pattern. Any other name has none.
Result<std::string> TakePattern(RawSetting& raw) {
  const std::string name(Trim(raw.option.name));
  const size_t first = name.find('.'), last = name.rfind('.');
  if (Lower(name.substr(0, first)) != "kernel") return std::string();
  std::string pattern = last > first ? name.substr(first + 1, last - first - 1) : "";
  if (pattern.size() > 1 && pattern.starts_with('"') && pattern.ends_with('"')) {
    pattern = pattern.substr(1, pattern.size() - 2);
  }
  if (Trim(pattern).empty()) {
    return Invalid("{} (from {}) is no rule, which is written kernel.PATTERN.OPTION=VALUE", name,
                   raw.option.origin);
  }
  raw.option.name = name.substr(last + 1);
  raw.is_meant_for_kiln = true;
  return pattern;
}

// A rule is found by compiling, so it cannot change what kind of output is asked for, or how Kiln
// goes about making it.
bool MayStandInRule(const OptionSpec& spec) {
  if (spec.Is(kOfRoute)) return spec.name == option::kBackend || spec.name == option::kAssembler;
  return spec.name == option::kDumpDir ||
         (spec.ChangesOutput() && !spec.Is(kOfCompiler) && spec.name != option::kName);
}

class Resolver {
 public:
  Resolver(Settings& settings, const OptionTable& table, std::string_view home)
      : settings_(settings), table_(table), home_(home) {}

  // Within a layer, an option set by name beats one set by a vendor flag. Macros keep their order.
  Status AddAll(const RawSettings& all) {
    for (RawSetting raw : all) {
      KILN_TRY(kernel_, TakePattern(raw));
      KILN_TRY(Add(raw, /*is_flag=*/false));
    }
    for (Setting& setting : later_) ListFor(setting).push_back(std::move(setting));
    return {};
  }

 private:
  std::vector<Setting>& ListFor(const Setting& setting) {
    return setting.kernel.empty() ? settings_.list : settings_.rules;
  }

  Status Add(const RawSetting& raw, bool is_flag) {
    const Option& given = raw.option;
    const OptionSpec* spec = table_.Find(given.name);
    if (spec == nullptr) return Unknown(raw);
    if (!kernel_.empty() && !MayStandInRule(*spec)) {
      return Invalid("{} (from {}) cannot be set for the kernels {} alone; set it outside the rule",
                     spec->name, given.origin, kernel_);
    }
    if (raw.layer == Layer::kTarget && spec->Is(kTrusted)) return Untrusted(spec->name);
    const bool is_variable = raw.layer == Layer::kVariable || raw.layer == Layer::kHostVariable;
    Result<Strings> values = ParseValue(*spec, given, {raw.folder, home_, is_variable});
    if (!values) return BadValue(*spec, given, values.error());
    // A header's name is usually sought on the include path, so it is no path until it is found.
    if (spec->name == option::kPreInclude && raw.layer != Layer::kFile) {
      for (std::string& name : *values) {
        if (IsFile(JoinPath(raw.folder, name))) name = JoinPath(raw.folder, name);
      }
    }

    const bool holds_for_all = spec->Is(kOfCore) || spec->Is(kOfRoute) || spec->Is(kOfCompiler);
    if (holds_for_all && !raw.backend.empty() && raw.layer == Layer::kFile) {
      return Invalid("{} (from {}) cannot be set for one backend; move it to the top of the file",
                     spec->name, given.origin);
    }
    if (spec->type == OptionType::kFlags) {
      is_flag = true;
      KILN_TRY(values, LiftFlags(*spec, raw, *values));
    }
    if (spec->IsList() && values->empty()) return {};
    Setting setting = {spec->name,
                       std::move(*values),
                       raw.layer,
                       given.origin,
                       holds_for_all ? "" : raw.backend,
                       spec->IsList(),
                       raw.is_reported,
                       kernel_};
    if (spec->name == option::kNoCache) {
      setting.name = option::kCache.name;
      setting.values = {setting.values[0] == "true" ? "false" : "true"};
    }
    (is_flag && !IsMacro(spec->name) ? ListFor(setting) : later_).push_back(std::move(setting));
    return {};
  }

  // A name in kiln.toml that is not beside that file is taken from the working folder, as by nvcc.
  Result<std::string> ReadOptionsFile(const RawSetting& raw, const std::string& name) {
    if (raw.layer == Layer::kTarget) return Untrusted("the flag --options-file");
    const std::string beside = JoinPath(raw.folder, name);
    const std::string path = IsFile(beside) ? beside : name;
    if (path != beside) settings_.options_files.emplace_back(beside, std::nullopt);
    KILN_TRY(std::string text, ReadFile(path, kLargestOptionsFile));
    settings_.options_files.emplace_back(path, text);
    return text;
  }

  // Adds the flags that are options, and returns the rest.
  Result<Strings> LiftFlags(const OptionSpec& spec, const RawSetting& raw, const Strings& flags) {
    const bool is_for_ptxas = spec.name == option::kPtxasOptions;
    const Result<Strings> words =
        ExpandOptionsFiles(is_for_ptxas ? SplitPtxasOptions(flags) : flags,
                           [&](const std::string& name) { return ReadOptionsFile(raw, name); });
    if (!words) return BadValue(spec, raw.option, words.error());
    Result<ParsedFlags> parsed =
        is_for_ptxas ? ParsePtxasOptions(SplitPtxasOptions(*words)) : ParseExtraOptions(*words);
    if (!parsed) return BadValue(spec, raw.option, parsed.error());
    for (const Option& option : parsed->options) {
      RawSetting lifted = raw;
      lifted.option = option;
      lifted.option.origin = raw.option.origin;
      KILN_TRY(Add(lifted, /*is_flag=*/true));
    }
    const std::string flag = raw.layer == Layer::kTarget ? FirstUntrustedFlag(parsed->rest) : "";
    if (!flag.empty()) return Untrusted("the flag " + flag);
    return std::move(parsed->rest);
  }

  Status Unknown(const RawSetting& raw) {
    const Option& given = raw.option;
    const std::string name = NormalName(given.name);
    const Match near = table_.Nearest(name);
    if (raw.layer == Layer::kVariable && kernel_.empty()) {
      settings_.warnings.push_back(Fmt("{} is not one of Kiln's variables; the nearest is KILN_{}",
                                       given.origin, Upper(near.name)));
      return {};
    }
    if (raw.layer == Layer::kTarget && !raw.is_meant_for_kiln) {
      if (IsOneOf(name, kHostAttributes) || name.starts_with("feature.")) return {};
      if (near.edits > (name.size() < 6 ? 1 : 2) && table_.Find(WithoutNo(name)) == nullptr) {
        settings_.warnings.push_back(
            Fmt("the target's attribute {} has no effect: Kiln has no such option", given.name));
        return {};
      }
    }
    const OptionSpec* opposite = table_.Find(WithoutNo(name));
    return Invalid("unknown option {} (from {}); did you mean {}?", given.name, given.origin,
                   opposite != nullptr ? opposite->name + "=false" : near.name);
  }

  static std::string WithoutNo(const std::string& name) {
    return name.starts_with("no_") ? name.substr(3) : name;
  }

  static Error Untrusted(std::string_view what) {
    return Invalid(
        "a target cannot set {}: targets may come with a model, and must not load code, pick a "
        "place or lift a limit. Set it in kiln.toml, the environment or the call",
        what);
  }

  static Error BadValue(const OptionSpec& spec, const Option& given, const Error& reason) {
    return Invalid("bad value '{}' for {} (from {}): {}",
                   spec.Is(kSecret) ? "(hidden)" : Join(given.values, ", "), spec.name,
                   given.origin, reason.message);
  }

  Settings& settings_;
  const OptionTable& table_;
  std::string_view home_;
  std::string kernel_;          // The pattern of the rule that is being added, or empty.
  std::vector<Setting> later_;  // These follow the settings that flags made.
};

const char* LayerName(Layer layer) {
  if (layer == Layer::kHost) return "the host's defaults";
  return layer == Layer::kTarget ? "the target" : "the call";
}

}  // namespace

RawSettings AtLayer(const Options& options, Layer layer, const std::string& folder) {
  RawSettings raw;
  for (const Option& option : options) {
    raw.push_back(
        {.option = option, .layer = layer, .folder = folder, .is_reported = layer != Layer::kHost});
    if (option.origin.empty()) raw.back().option.origin = LayerName(layer);
    // TVM refuses every attribute that it does not know, except those under `feature.`.
    if (layer == Layer::kTarget && NormalName(option.name).starts_with(kFeaturePrefix)) {
      raw.back().option.name = option.name.substr(kFeaturePrefix.size());
      raw.back().is_meant_for_kiln = true;
    }
    // TVM's other name for the arch, which an `arch` beside it overrides.
    if (layer == Layer::kTarget && NormalName(option.name) == "mcpu") {
      raw.back().option.name = option::kArch.name;
      std::rotate(raw.begin(), raw.end() - 1, raw.end());
    }
  }
  return raw;
}

Status Settings::Add(const RawSettings& raw, const OptionTable& table, std::string_view home) {
  return Resolver(*this, table, home).AddAll(raw);
}

bool Settings::OptionsFilesAreCurrent() const {
  return std::ranges::all_of(options_files, [](const auto& file) {
    const Result<std::string> text = ReadFile(file.first, kLargestOptionsFile);
    return text ? *text == file.second : !file.second;
  });
}

bool Scope::Covers(const Setting& setting) const {
  if (setting.name != option::kExtraOptions) {
    return setting.backend.empty() || Contains(backends, setting.backend);
  }
  // Flags that the table does not know are meant for one tool.
  if (setting.backend.empty()) return is_first_step;
  return !backends.empty() && setting.backend == backends.back();
}

}  // namespace kiln
