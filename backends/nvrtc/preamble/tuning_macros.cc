#include "kiln/backends/nvrtc/preamble/tuning_macros.h"

#include <algorithm>

#include "kiln/backends/nvrtc/source/lexer.h"

namespace kiln::nvrtc {
namespace {

bool IsSimpleValue(std::string_view value) {
  return std::ranges::all_of(value, [](char c) {
    return IsWordCharacter(c) || Contains(" \t.+-*()<>:", std::string_view(&c, 1));
  });
}

// The names that follow `defined`, #ifdef or #ifndef.
Strings TestedNames(std::string_view text) {
  Strings names;
  for (const std::string_view line : Lines(text)) {
    if (!Trim(line).starts_with('#')) continue;
    const Strings words = Split(line, " \t\r\n#()!&|");
    for (size_t i = 1; i < words.size(); ++i) {
      if (IsOneOf(words[i - 1], "defined ifdef ifndef")) names.push_back(words[i]);
    }
  }
  return names;
}

class Mover {
 public:
  Mover(const Program& program, size_t preamble_size, const Strings& pinned)
      : moved_{.program = program}, pinned_(pinned) {
    context_ = JoinContinuedLines(std::string_view(program.source).substr(0, preamble_size));
    for (const std::string& flag : program.flags)
      context_ += "\n" + flag.substr(flag.size() < 2 ? 0 : 2);
    for (const Program::Header& header : program.headers) context_ += "\n" + header.text;
  }

  // The placeholders come last and sorted, so that the order of the flags does not matter.
  void MoveFlags(std::string_view body) {
    Strings& flags = moved_.program.flags;
    std::erase_if(flags, [&](const std::string& flag) {
      const size_t equals = flag.find('=');
      return flag.starts_with("-D") &&
             Take(flag.substr(0, equals).substr(2),
                  equals == std::string::npos ? "1" : flag.substr(equals + 1));
    });
    if (!moved_.names.empty()) AddOtherSwitches(TestedNames(body));
    std::ranges::sort(moved_.names);
    for (const std::string& name : moved_.names)
      flags.push_back(Fmt("-D{}={}", name, kPlaceholder));
  }

  void MoveLeadingDefines() {
    const std::string source = std::exchange(moved_.program.source, "");
    size_t copied = 0;
    Lexer lexer(source);
    for (Token line = lexer.Next(); line.text.starts_with("#define "); line = lexer.Next()) {
      const std::string_view rest = Trim(line.text.substr(sizeof("#define")));
      const std::string_view name = rest.substr(0, rest.find_first_of(" \t"));
      const std::string_view value = rest.substr(name.size());
      if (!Take(name, value.substr(0, value.find("//")))) continue;
      const size_t start = lexer.offset() - line.text.size();
      moved_.program.source +=
          Fmt("{}#define {} {}\n", source.substr(copied, start - copied), name, kPlaceholder);
      copied = lexer.offset();
    }
    moved_.program.source.append(source, copied);
  }

  MovedMacros Finish() {
    std::ranges::sort(moved_.names);
    if (!moved_.names.empty()) moved_.program.flags.emplace_back("-D__kiln_unclosed(x)=");
    return std::move(moved_);
  }

 private:
  static constexpr size_t kMostMacros = 64;

  // Variants of one source may each define another of the switches that it tests, as the passes of
  // CuPy's reductions do. They share a file if it has a placeholder for every switch.
  void AddOtherSwitches(const Strings& tested) {
    const auto is_moved = [&](const std::string& name) { return Contains(moved_.names, name); };
    if (std::ranges::none_of(tested, is_moved)) return;
    for (const std::string& name : tested) {
      if (moved_.names.size() >= kMostMacros || is_moved(name) || !IsUsersName(name) ||
          name != Upper(name) || IsDigit(name[0]) || Contains(pinned_, name) ||
          ContainsWord(context_, name)) {
        continue;
      }
      moved_.names.push_back(name);
      moved_.definitions += Fmt("#undef {}\n", name);
    }
  }

  bool Take(std::string_view name, std::string_view value) {
    if (moved_.names.size() + refused_ >= kMostMacros) return false;
    if (!IsUsersName(name) || !IsSimpleValue(value) || Contains(pinned_, name) ||
        ContainsWord(std::string_view(context_).substr(FindWord(context_, name) + name.size()),
                     name)) {
      ++refused_;
      return false;
    }
    moved_.names.emplace_back(name);
    moved_.definitions += Fmt("#undef {0}\n#define {0} {1}\n", name, value);
    return true;
  }

  MovedMacros moved_;
  const Strings& pinned_;
  std::string context_;  // All that is read with the preamble, apart from files.
  size_t refused_ = 0;
};

}  // namespace

bool IsUsersName(std::string_view name) {
  return !name.empty() && std::ranges::all_of(name, IsWordCharacter) && !name.starts_with('_') &&
         !name.starts_with("CU") && !name.starts_with("cu") && !name.starts_with("NV");
}

MovedMacros MoveMacros(const Program& program, size_t preamble_size, const Strings& pinned) {
  Mover mover(program, preamble_size, pinned);
  mover.MoveFlags(std::string_view(program.source).substr(preamble_size));
  mover.MoveLeadingDefines();
  return mover.Finish();
}

Strings MentionedIn(std::string_view text, const Strings& names) {
  const std::string joined = JoinContinuedLines(text);
  Strings found;
  for (const std::string& name : names) {
    if (ContainsWord(joined, name)) found.push_back(name);
  }
  if (found.empty()) return found;
  // Most short names occur in some comment, so those are left out.
  std::string code;
  Lexer lexer(joined);
  for (Token token = lexer.Next(); token.kind != Token::kEnd; token = lexer.Next()) {
    if (token.kind == Token::kUnclear) return found;
    code.append(token.text).append(" ");
  }
  std::erase_if(found, [&](const std::string& name) { return !ContainsWord(code, name); });
  return found;
}

}  // namespace kiln::nvrtc
