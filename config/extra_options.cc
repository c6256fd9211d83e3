#include "kiln/config/extra_options.h"

#include <algorithm>

#include "kiln/config/flags.h"
#include "kiln/config/values.h"
#include "kiln/support/arch.h"

namespace kiln {
namespace {

// nvcc's -gencode and -code come to an arch if they ask for one image, made of that arch's own PTX.
// Otherwise they stay flags.
void LiftSingleCode(ParsedFlags& parsed) {
  Strings rest, codes, archs;
  for (const GivenFlag& flag : ReadFlagsLeniently(parsed.rest)) {
    if (!flag.value || !IsOneOf(flag.name, "generate-code gpu-code")) {
      Append(rest, flag.words);
      continue;
    }
    for (const std::string& part : Split(ReplaceAll(*flag.value, "code=", ""), "[],\"")) {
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

}  // namespace

Result<Strings> ExpandOptionsFiles(const Strings& flags, const FileReader& read,
                                   const Strings& open_files) {
  Strings expanded;
  for (const GivenFlag& flag : ReadFlagsLeniently(flags)) {
    if (flag.name != "options-file") {
      Append(expanded, flag.words);
      continue;
    }
    const Strings paths = Split(flag.value.value_or(""), ",");
    if (paths.empty()) return Invalid("{} needs a value", flag.spelling);
    for (const std::string& path : paths) {
      if (Contains(open_files, path)) return Invalid("the options file {} names itself", path);
      KILN_TRY(const std::string text, read(path));
      const Result<Strings> words = SplitOptionsFile(WithoutBom(text));
      if (!words) return Invalid("in the options file {}, {}", path, words.error().message);
      Strings nested = open_files;
      nested.push_back(path);
      KILN_TRY(const Strings more, ExpandOptionsFiles(*words, read, nested));
      Append(expanded, more);
    }
  }
  return expanded;
}

Result<ParsedFlags> ParseExtraOptions(const Strings& flags) {
  ParsedFlags parsed;
  for (const GivenFlag& flag : ReadFlagsLeniently(flags)) {
    const std::string value = flag.value.value_or(flag.Is(kNegates) ? "false" : "true");
    if (!flag.SetsOption()) {
      Append(parsed.rest, flag.words);
    } else if (flag.value && flag.Is(kNegates)) {
      return Invalid("{} takes no value", flag.spelling);
    } else if (!flag.value && flag.arity >= Arity::kValue) {
      return Invalid("{} needs a value", flag.words[0]);
    } else if (flag.option == option::kDefineMacro.name) {
      parsed.options.push_back(Option::List(flag.option.name, SplitMacros(value, ',')));
    } else if (flag.arity == Arity::kList && !flag.Is(kForwards)) {
      parsed.options.push_back(Option::List(flag.option.name, {value}));
    } else {
      parsed.options.emplace_back(flag.option.name, value);
    }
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
  for (const GivenFlag& flag : ReadFlagsLeniently(words, Tool::kPtxas)) {
    if (flag.option == option::kMaxRegisterCount.name && ParseInteger(flag.value.value_or(""))) {
      parsed.options.emplace_back(flag.option.name, *flag.value);
    } else {
      Append(parsed.rest, flag.words);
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
  // Each word is judged alone, since the tool that gets it may not take it for a value.
  for (const std::string& word : flags) {
    const GivenFlag flag = ReadFlagsLeniently({word})[0];
    const bool harmless = word.starts_with('-')
                              ? flag.Is(kSafeInTarget) && is_plain(flag.value.value_or(""))
                              : is_plain(word);
    if (!harmless) return word;
  }
  return "";
}

}  // namespace kiln
