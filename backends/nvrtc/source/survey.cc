#include "kiln/backends/nvrtc/source/survey.h"

#include <algorithm>

#include "kiln/support/file.h"

namespace kiln::nvrtc {
namespace {

// The last two are in a branch that TVM writes for nvcc. NVRTC has neither, and fails on them.
constexpr std::string_view kKnownHeaders =
    "<cuda/std/cstdint> <cuda/std/limits> <cuda/std/type_traits> <cuda_fp16.h> <cuda_bf16.h> "
    "<cuda_fp8.h> <cuda_fp6.h> <cuda_fp4.h> <mma.h> <math_constants.h> <cstdint> <type_traits>";

// These act like directives, or have a value that depends on the text before them.
constexpr std::string_view kHiddenDirectives =
    "_Pragma __pragma __has_include __has_include_next __COUNTER__";

}  // namespace

bool MatchesAny(std::string_view word, std::string_view patterns) {
  while (!patterns.empty()) {
    std::string_view pattern = patterns.substr(0, patterns.find(' '));
    patterns.remove_prefix(std::min(pattern.size() + 1, patterns.size()));
    const bool any_start = pattern.starts_with('*');
    const bool any_end = pattern.ends_with('*');
    pattern.remove_prefix(any_start ? 1 : 0);
    pattern.remove_suffix(any_end ? 1 : 0);
    if (any_start && (any_end ? Contains(word, pattern) : word.ends_with(pattern))) return true;
    if (any_end ? word.starts_with(pattern) : word == pattern) return true;
  }
  return false;
}

size_t Survey::Count(std::string_view name) const {
  const auto found = names_.find(name);
  return found == names_.end() ? 0 : found->second;
}

void Survey::CountName(const Token& token) {
  if (token.kind == Token::kWord && !IsDigit(token.text[0])) ++names_[token.text];
}

Status Survey::Check(const Directive& directive) {
  if (directive.name == "include") {
    const std::string& header = includes_.emplace_back(cxx::HeaderName(directive.operands));
    if (IsOneOf(header, kKnownHeaders) && directive.operands.back().text == ">") return {};
    return Invalid("the source includes {}", header.empty() ? "what a macro names" : header);
  }
  const std::string_view first = directive.operands.empty() ? "" : directive.operands[0].text;
  if (!IsOneOf(directive.name, "define undef if ifdef ifndef elif else endif error") &&
      (directive.name != "pragma" || first != "unroll")) {
    return Invalid("the source has #{} {}", directive.name, first);
  }
  for (const Token& token : directive.operands) {
    // So no macro pastes tokens or makes a string of them.
    if (token.kind == Token::kUnclear || token.text.starts_with('#')) {
      return Invalid("a #{} holds {}", directive.name,
                     token.text.empty() ? "odd text" : token.text);
    }
    CountName(token);
  }
  return {};
}

Result<Survey> Survey::Of(std::string_view source, const Strings& flags) {
  Survey survey;
  cxx::Lexer lexer(source);
  while (const Token token = lexer.Next()) {
    if (token.kind == Token::kUnclear) {
      return Invalid("line {} of the source can be read in more than one way",
                     std::ranges::count(source.substr(0, lexer.offset()), '\n') + 1);
    }
    if (token.kind == Token::kDirective) {
      KILN_TRY(survey.Check(survey.directives_[survey.tokens_.size()] = Directive::Of(token.text)));
    }
    survey.CountName(token);
    survey.tokens_.push_back(token);
  }
  for (std::string flag : flags) {
    if (!flag.starts_with("-D") && !flag.starts_with("-U")) continue;
    if (flag[1] == 'D' && !Contains(flag, "=")) flag += "=1";
    if (const size_t equals = flag.find('='); equals != std::string::npos) flag[equals] = ' ';
    survey.flag_lines_.push_back((flag[1] == 'D' ? "#define " : "#undef ") + flag.substr(2));
    survey.flag_directives_.push_back(Directive::Of(survey.flag_lines_.back()));
    KILN_TRY(survey.Check(survey.flag_directives_.back()));
  }
  for (const std::string& name : Split(kHiddenDirectives, " ")) {
    if (survey.Count(name) > 0) return Invalid("the source uses {}", name);
  }
  return survey;
}

Result<Survey> SurveyProgram(const Step& step, const Program& program) {
  if (!program.headers.empty()) return Invalid("the source has named headers");
  if (!program.name_expressions.empty()) return Invalid("the source has name expressions");
  for (const ListKey key : {option::kPreInclude, option::kExtraOptions}) {
    if (!step.Get(key).empty()) return Invalid("{} is set", key.name);
  }
  if (step.Get(option::kUseBundledHeaders)) return Invalid("use_bundled_headers is set");
  const Strings toolkit = step.Tools("include");
  for (const std::string& folder : step.Get(option::kIncludePath)) {
    const auto is_same = [&](const std::string& own) { return RealPath(own) == RealPath(folder); };
    if (std::ranges::none_of(toolkit, is_same)) return Invalid("include_path has {}", folder);
  }
  return Survey::Of(program.source, program.flags);
}

}  // namespace kiln::nvrtc
