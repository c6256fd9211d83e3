#include "kiln/config/flags.h"

#include <algorithm>
#include <stdexcept>

#include "kiln/support/file.h"

namespace kiln {
namespace {

bool TakesOnlyShortNames(Tool tool) { return tool == Tool::kNvvm || tool == Tool::kNvjitlink; }

// Finds the flag that `word` starts with, and the value that it holds.
GivenFlag ReadWord(const std::string& word, std::optional<Tool> tool, bool is_lenient) {
  GivenFlag given;
  given.words = {word};
  if (!word.starts_with('-')) return given;
  const size_t dashes = word.starts_with("--") ? 2 : 1;
  const size_t equals = word.find('=');
  given.spelling = word.substr(dashes, equals - dashes);
  if (equals != std::string::npos) given.value = word.substr(equals + 1);

  const auto find = [&](const auto& matches) {
    const auto found = std::ranges::find_if(VendorFlags(), [&](const VendorFlag& flag) {
      return (!tool || flag.IsOf(*tool)) && matches(flag);
    });
    if (found != VendorFlags().end()) static_cast<VendorFlag&>(given) = *found;
    return found != VendorFlags().end();
  };
  const auto is_named = [&](const VendorFlag& flag) {
    return ((is_lenient || dashes == 1) && flag.short_name == given.spelling) ||
           ((is_lenient || (dashes == 2 && !TakesOnlyShortNames(*tool))) &&
            flag.name == given.spelling);
  };
  const auto is_joined = [&](const VendorFlag& flag) {
    return flag.Is(kJoined) && flag.short_name[0] == word[1];
  };
  if (!find(is_named) && find(is_joined)) {
    given.spelling = given.short_name;
    // NVRTC also takes "-D NAME" as one word.
    given.value = word.substr(tool == Tool::kNvrtc && word[2] == ' ' ? 3 : 2);
  }
  return given;
}

bool TakesAsValue(const GivenFlag& flag, std::string_view next, std::optional<Tool> tool,
                  bool is_lenient) {
  const bool is_flag = next.starts_with('-');
  if (flag.value || flag.spelling.empty()) return false;
  // An unknown flag's arity is a guess.
  if (flag.name.empty()) return !is_flag && !next.ends_with(".cu") && !next.ends_with(".ptx");
  if (!is_lenient) {
    return flag.arity != Arity::kSwitch && !(tool == Tool::kNvrtc && flag.Is(kNeedsEquals));
  }
  if (flag.arity == Arity::kSwitch) return !is_flag && flag.SetsOption() && !flag.Is(kNegates);
  return !is_flag || flag.Is(kForwards) || (flag.SetsOption() && flag.arity >= Arity::kValue);
}

std::vector<GivenFlag> ReadWords(const Strings& words, std::optional<Tool> tool, bool is_lenient) {
  std::vector<GivenFlag> flags;
  for (const std::string& word : words) {
    if (!flags.empty() && TakesAsValue(flags.back(), word, tool, is_lenient)) {
      flags.back().value = word;
      flags.back().words.push_back(word);
    } else {
      flags.push_back(ReadWord(word, tool, is_lenient));
    }
  }
  return flags;
}

}  // namespace

std::vector<GivenFlag> ReadFlags(const Strings& words, Tool tool) {
  return ReadWords(words, tool, /*is_lenient=*/false);
}

std::vector<GivenFlag> ReadFlagsLeniently(const Strings& words, std::optional<Tool> tool) {
  return ReadWords(words, tool, /*is_lenient=*/true);
}

bool DropFromPtxasFlags(GivenFlag& flag, OptionName key) {
  if (flag.option != option::kPtxasOptions.name || !flag.value) return true;
  std::vector<GivenFlag> forwarded = ReadFlags(Split(*flag.value, " ,"), Tool::kPtxas);
  if (std::erase_if(forwarded, [&](const GivenFlag& each) { return each.option == key.name; }) ==
      0) {
    return true;
  }
  Strings rest;
  for (const GivenFlag& each : forwarded) Append(rest, each.words);
  std::string& word = flag.words.back();
  word.resize(word.size() - flag.value->size());
  word += flag.value.emplace(Join(rest, ","));
  return !rest.empty();
}

Strings SplitAtPaths(const Strings& words) {
  Strings pieces;
  for (size_t i = 0; i < words.size(); ++i) {
    std::string_view rest = words[i];
    const bool is_macro = rest.starts_with("-D") || Contains(rest, ",-D") ||
                          Contains(rest, "=-D") || (i > 0 && words[i - 1] == "-D");
    for (const std::string_view flag : {"-I", "-B", "-isystem", "-iquote", "-idirafter"}) {
      if (!rest.starts_with(flag) || rest.size() == flag.size()) continue;
      pieces.emplace_back(flag);
      rest.remove_prefix(flag.size());
    }
    // A path that is a word of its own may hold any of the separators.
    const bool is_whole = is_macro || !(rest.starts_with('-') || rest.starts_with('@'));
    for (size_t at = 0; !is_whole && (at = rest.find_first_of("=,@")) != std::string_view::npos;) {
      Append(pieces, {std::string(rest.substr(0, at)), std::string(1, rest[at])});
      rest.remove_prefix(at + 1);
    }
    pieces.emplace_back(rest);
  }
  return pieces;
}

Strings FilesNamedBy(const Strings& words, const std::string& folder) {
  Strings files;
  for (std::string& piece : SplitAtPaths(words)) {
    if (piece.empty() || piece.starts_with('-') || Contains(files, piece)) continue;
    if (IsFile(JoinPath(folder, piece))) files.push_back(std::move(piece));
  }
  return files;
}

bool IsDebugFlag(std::string_view word) {
  return word.starts_with("-g") && !word.starts_with("-gen") && word != "-g0";
}

std::string SpellFlag(Tool tool, OptionName key, std::string_view value) {
  for (const VendorFlag& flag : VendorFlags()) {
    if (!flag.IsOf(tool) || flag.option != key.name) continue;
    const bool is_short = TakesOnlyShortNames(tool);
    if (flag.Is(kJoined) && (is_short || flag.arity == Arity::kList)) {
      return Fmt("-{}{}", flag.short_name, value);
    }
    if (is_short && flag.arity == Arity::kBoolean) value = value == "true" ? "1" : "0";
    const std::string name = is_short ? "-" + flag.short_name : "--" + flag.name;
    return flag.arity == Arity::kSwitch ? name : Fmt("{}={}", name, value);
  }
  throw std::logic_error(Fmt("the table of flags lacks this tool's flag for {}", key.name));
}

}  // namespace kiln
