#include "kiln/config/extra_options.h"

#include <algorithm>

#include "kiln/config/values.h"
#include "kiln/support/arch.h"

namespace kiln {
namespace {

// Their value is for another tool, so it must not be read as a flag.
constexpr std::string_view kForwardingFlags =
    "Xcompiler compiler-options Xlinker linker-options Xnvlink nvlink-options Xcudafe Xcicc Xnvvm "
    "Xfatbin Xarchive";

constexpr std::string_view kHarmlessFlags =
    "O O0 O1 O2 O3 optimize opt-level g m64 v verbose w disable-warnings Werror warning-as-error "
    "expt-relaxed-constexpr expt-extended-lambda extended-lambda Wno-deprecated-gpu-targets "
    "Wno-deprecated-declarations jump-table-density jtd device-stack-protector modify-stack-limit "
    "allow-expensive-optimizations def-load-cache dlcm def-store-cache dscm force-load-cache flcm "
    "force-store-cache fscm disable-optimizer-constants disable-optimizer-consts fmad lineinfo "
    "generate-line-info dont-merge-basicblocks no-bb-merge maxntid minnctapersm Ofast-compile Ofc "
    "optimize-float-atomics opt-fp-atomics override-directive-values register-usage-level "
    "regUsageLevel return-at-end split-compile warn-on-double-precision-use warn-double-usage "
    "warn-on-local-memory-usage warn-lmem-usage warn-on-spills warn-spills "
    "suppress-stack-size-warning";

struct Flag {
  std::string_view name;  // Empty if the word is no flag.
  std::optional<std::string_view> value;
};

Flag ReadFlag(std::string_view word) {
  if (!word.starts_with('-')) return {};
  word.remove_prefix(word.starts_with("--") ? 2 : 1);
  const size_t equals = word.find('=');
  if (equals == std::string_view::npos) return {word};
  return {word.substr(0, equals), word.substr(equals + 1)};
}

struct Meaning {
  const OptionSpec* spec = nullptr;
  std::string fixed_value;
};

Meaning MeaningOf(std::string_view flag) {
  for (const OptionSpec& spec : BuiltinOptions()) {
    if (flag.empty() || !Contains(spec.flags, flag)) continue;
    for (const std::string& spelling : Split(spec.flags, " ")) {
      const Strings parts = Split(spelling, ":");
      if (parts[0] == flag) return {&spec, parts.size() > 1 ? parts[1] : ""};
    }
  }
  return {};
}

// nvcc's -gencode and -code come to an arch if they ask for one image, made of that arch's own PTX.
// Otherwise they stay flags.
void LiftSingleCode(ParsedFlags& parsed) {
  Strings rest, codes, archs;
  for (size_t i = 0; i < parsed.rest.size(); ++i) {
    const Flag flag = ReadFlag(parsed.rest[i]);
    const bool has_value = flag.value || i + 1 < parsed.rest.size();
    if (!has_value || !IsOneOf(flag.name, "gencode generate-code code gpu-code")) {
      rest.push_back(parsed.rest[i]);
      continue;
    }
    const std::string value(flag.value ? *flag.value : parsed.rest[++i]);
    for (const std::string& part : Split(ReplaceAll(value, "code=", ""), "[],\"")) {
      const bool is_code = !part.starts_with("arch=");
      archs.push_back(is_code ? part : part.substr(sizeof("arch=") - 1));
      if (is_code && !Contains(codes, part)) codes.push_back(part);
    }
  }
  for (const Option& option : parsed.options) {
    if (option.name == option::kArch) Append(archs, option.values);
  }
  const Result<Arch> code = Arch::Parse(codes.size() == 1 ? codes[0] : "");
  const auto is_same = [&](const std::string& text) {
    const Result<Arch> arch = Arch::Parse(text);
    return arch && arch->Real() == code->Real();
  };
  if (!code || !std::ranges::all_of(archs, is_same)) return;
  parsed.options.emplace_back(option::kArch.name, codes[0]);
  parsed.rest = std::move(rest);
}

// As nvcc 13.0 does: double quotes group, a backslash escapes, and single quotes are plain text.
Result<Strings> SplitOptionsFile(std::string_view text) {
  if (text.find('\0') != std::string_view::npos) {
    return Invalid("it is UTF-16 or binary; save it as UTF-8");
  }
  Strings words;
  bool in_word = false;
  bool in_quotes = false;
  for (size_t i = 0; i < text.size(); ++i) {
    const bool escapes = text[i] == '\\' && i + 1 < text.size();
    const char c = text[escapes ? ++i : i];
    if (!in_quotes && (escapes ? c == '\r' || c == '\n' : IsSpace(c))) {
      in_word = false;
      continue;
    }
    if (!std::exchange(in_word, true)) words.emplace_back();
    if (c == '"' && !escapes) {
      in_quotes = !in_quotes;
    } else {
      words.back() += c;
    }
  }
  if (in_quotes) return Invalid("a double quote is never closed");
  return words;
}

Result<Strings> Expand(const Strings& flags, const FileReader& read, const Strings& open_files) {
  Strings expanded;
  for (size_t i = 0; i < flags.size(); ++i) {
    const Flag flag = ReadFlag(flags[i]);
    const bool value_follows = !flag.value && i + 1 < flags.size();
    if (!IsOneOf(flag.name, "options-file optf")) {
      expanded.push_back(flags[i]);
      if (value_follows &&
          (IsOneOf(flag.name, kForwardingFlags) || IsOneOf(flag.name, "Xptxas ptxas-options"))) {
        expanded.push_back(flags[++i]);
      }
      continue;
    }
    const Strings paths = Split(value_follows ? flags[++i] : flag.value.value_or(""), ",");
    if (paths.empty()) return Invalid("{} needs a value", flag.name);
    for (const std::string& path : paths) {
      if (Contains(open_files, path)) return Invalid("the options file {} names itself", path);
      KILN_TRY(const std::string text, read(path));
      const Result<Strings> words = SplitOptionsFile(WithoutBom(text));
      if (!words) return Invalid("in the options file {}, {}", path, words.error().message);
      Strings nested = open_files;
      nested.push_back(path);
      KILN_TRY(const Strings more, Expand(*words, read, nested));
      Append(expanded, more);
    }
  }
  return expanded;
}

}  // namespace

Result<Strings> ExpandOptionsFiles(const Strings& flags, const FileReader& read) {
  return Expand(flags, read, {});
}

Result<ParsedFlags> ParseExtraOptions(const Strings& flags) {
  ParsedFlags parsed;
  for (size_t i = 0; i < flags.size(); ++i) {
    const std::string_view word = flags[i];
    const bool has_next = i + 1 < flags.size();
    Flag flag = ReadFlag(word);
    if (word.size() > 2 && word[0] == '-' && Contains("DUI", word.substr(1, 1))) {
      flag = {word.substr(1, 1), word.substr(word[2] == '=' ? 3 : 2)};
    }
    const auto [spec, fixed_value] = MeaningOf(flag.name);
    if (spec == nullptr) {
      parsed.rest.emplace_back(word);
      if (!flag.value && has_next && IsOneOf(flag.name, kForwardingFlags)) {
        parsed.rest.push_back(flags[++i]);
      }
      continue;
    }
    const bool may_stand_alone =
        spec->type == OptionType::kBool || spec->type == OptionType::kSwitchOrPath;
    const bool takes_next =
        has_next && (!may_stand_alone || (!flags[i + 1].starts_with('-') && fixed_value.empty()));
    std::string value = fixed_value.empty() ? "true" : fixed_value;
    if (flag.value && !fixed_value.empty()) return Invalid("{} takes no value", flag.name);
    if (flag.value || takes_next) {
      value = flag.value ? *flag.value : flags[++i];
    } else if (!may_stand_alone) {
      return Invalid("{} needs a value", word);
    }
    if (spec->name == option::kDefineMacro) {
      parsed.options.push_back(Option::List(spec->name, SplitMacros(value, ',')));
      continue;
    }
    const bool stays_whole = spec->IsList() && spec->type != OptionType::kFlags;
    parsed.options.push_back(stays_whole ? Option::List(spec->name, {value})
                                         : Option(spec->name, value));
  }
  LiftSingleCode(parsed);
  return parsed;
}

Strings SplitPtxasOptions(const Strings& flags) {
  Strings words;
  for (const std::string& flag : flags) {
    for (const std::string& part : Split(ReplaceAll(flag, ",-", "\n-"), "\n")) {
      // After "=", commas belong to the value.
      Append(words, Contains(part, "=") ? Strings{part} : Split(part, ","));
    }
  }
  return words;
}

ParsedFlags ParsePtxasOptions(const Strings& words) {
  ParsedFlags parsed;
  for (size_t i = 0; i < words.size(); ++i) {
    const Flag flag = ReadFlag(words[i]);
    const bool value_follows = !flag.value && i + 1 < words.size();
    const std::string value = value_follows ? words[i + 1] : std::string(flag.value.value_or(""));
    if (flag.name == "maxrregcount" && ParseInteger(value)) {
      parsed.options.emplace_back(option::kMaxRegisterCount.name, value);
      if (value_follows) ++i;
    } else {
      parsed.rest.push_back(words[i]);
    }
  }
  return parsed;
}

std::string FirstUntrustedFlag(const Strings& flags) {
  const auto is_plain = [](std::string_view value) {
    return std::all_of(
               value.begin(), value.end(),
               [](char c) { return (IsWordCharacter(c) && c != '$') || c == '-' || c == ','; }) &&
           !Contains(value, ",-");
  };
  for (const std::string& word : flags) {
    const Flag flag = ReadFlag(word);
    const bool harmless = word.starts_with('-') ? IsOneOf(flag.name, kHarmlessFlags) &&
                                                      is_plain(flag.value.value_or(""))
                                                : is_plain(word);
    if (!harmless) return word;
  }
  return "";
}

}  // namespace kiln
