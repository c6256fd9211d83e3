#include "kiln/backends/nvrtc/preamble/tuning_macros.h"

#include <algorithm>

#include "kiln/cxx/lexer.h"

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
  // Generated code has its few tests near the start of a long text.
  const size_t end = text.rfind("def") + 1;
  for (cxx::Lexer lexer(text, cxx::Lexer::kFlat); lexer.offset() < end;) {
    const cxx::Token token = lexer.Next();
    if (token.text != "defined" && token.text != "ifdef" && token.text != "ifndef") continue;
    const std::string_view next = lexer.Next().text;
    names.emplace_back(next == "(" ? lexer.Next().text : next);
  }
  return names;
}

class Mover {
 public:
  Mover(const Program& program, size_t preamble_size, const Strings& pinned)
      : moved_{.program = program}, pinned_(pinned) {
    context_ = cxx::JoinContinuedLines(std::string_view(program.source).substr(0, preamble_size));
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
    cxx::Lexer lexer(source);
    for (cxx::Token line = lexer.Next(); line.kind == cxx::Token::kDirective; line = lexer.Next()) {
      const auto [directive, operands] = cxx::Directive::Of(line.text);
      if (directive != "define" || operands.empty()) break;
      const std::string_view name = operands[0].text;
      const std::string_view value = {name.end(), operands.back().text.end()};
      // The line numbers must stay, and a macro with parameters has no value.
      if (Contains(Trim(line.text), "\n") || value.starts_with('(') || !Take(name, value)) continue;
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
          name != Upper(name) || Contains(pinned_, name) || cxx::ContainsWord(context_, name)) {
        continue;
      }
      moved_.names.push_back(name);
      moved_.definitions += Fmt("#undef {}\n", name);
    }
  }

  bool Take(std::string_view name, std::string_view value) {
    if (moved_.names.size() + refused_ >= kMostMacros) return false;
    if (!IsUsersName(name) || !IsSimpleValue(value) || Contains(pinned_, name) ||
        cxx::ContainsWord(
            std::string_view(context_).substr(cxx::FindWord(context_, name) + name.size()), name)) {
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
  return !name.empty() && !IsDigit(name[0]) && std::ranges::all_of(name, IsWordCharacter) &&
         !name.starts_with('_') && !name.starts_with("CU") && !name.starts_with("cu") &&
         !name.starts_with("NV");
}

MovedMacros MoveMacros(const Program& program, size_t preamble_size, const Strings& pinned) {
  Mover mover(program, preamble_size, pinned);
  mover.MoveFlags(std::string_view(program.source).substr(preamble_size));
  mover.MoveLeadingDefines();
  return mover.Finish();
}

}  // namespace kiln::nvrtc
