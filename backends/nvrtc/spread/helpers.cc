#include "kiln/backends/nvrtc/spread/helpers.h"

#include <algorithm>

namespace kiln::nvrtc {
namespace {

constexpr size_t kMostTokens = 160;
// A call of the math library may be hundreds of instructions once it is inlined.
constexpr int kMostCalls = 2;
constexpr std::string_view kKernelWords = "extern __global__ void __launch_bounds__";
constexpr std::string_view kDeclarationStarts =
    "using typedef namespace template struct static inline constexpr const __device__ __host__ "
    "__forceinline__ __inline__";
// Loops, shared state, and calls that the text does not show.
constexpr std::string_view kNotInHelpers =
    "for while do goto __shared__ __global__ extern operator virtual ~ asm __asm__ __asm auto";

int Nesting(const Token& token, std::string_view open, std::string_view close) {
  return static_cast<int>(token.text == open) - static_cast<int>(token.text == close);
}

bool IsBalanced(std::span<const Token> tokens) {
  int braces = 0, parentheses = 0;
  for (const Token& token : tokens) {
    braces += Nesting(token, "{", "}");
    parentheses += Nesting(token, "(", ")");
    if (braces < 0 || parentheses < 0) return false;
  }
  return braces == 0 && parentheses == 0;
}

// The words of `(a, b)` at the start of `tokens`, or none if it holds anything else.
Words ListedWords(std::span<const Token> tokens) {
  Words words;
  for (size_t i = 1; i + 1 < tokens.size() && tokens[0].text == "("; i += 2) {
    if (tokens[i].kind != Token::kWord || !IsOneOf(tokens[i + 1].text, ", )")) break;
    words.push_back(tokens[i].text);
    if (tokens[i + 1].text == ")") return words;
  }
  return {};
}

}  // namespace

Result<size_t> Helpers::Read(size_t at) {
  const Token& token = survey_.tokens()[at];
  if (token.kind == Token::kDirective) {
    KILN_TRY(ReadDirective(survey_.DirectiveAt(at)));
    return at + 1;
  }
  if (token.text == ";") return at + 1;
  if (macros_.contains(token.text)) return ReadMacroCall(at);
  KILN_TRY(const size_t size, ReadDeclaration(std::span(survey_.tokens()).subspan(at)));
  return at + size;
}

Status Helpers::ReadDirective(const Directive& directive) {
  open_conditionals_ += directive.DepthChange();
  if (directive.name == "pragma") return Invalid("a pragma stands outside the kernels");
  if (directive.name != "define" || directive.operands.empty()) return {};
  const std::string_view name = directive.operands[0].text;
  const bool shapes_kernels = std::ranges::any_of(directive.operands, [&](const Token& token) {
    return IsOneOf(token.text, "extern __global__") || IsOneOf(token.text, kTypeDeclarations);
  });
  if (shapes_kernels || IsOneOf(name, kKernelWords) || !IsBalanced(directive.operands)) {
    return Invalid("the macro {} could declare something, or end a kernel", name);
  }
  macros_.emplace(name, &directive);
  return {};
}

// TVM defines some functions by a macro whose arguments are single words.
Result<size_t> Helpers::ReadMacroCall(size_t at) {
  const std::string_view name = survey_.tokens()[at].text;
  const auto definition = std::span(macros_.find(name)->second->operands).subspan(1);
  const Words parameters = ListedWords(definition);
  const Words arguments = ListedWords(std::span(survey_.tokens()).subspan(at + 1));
  const Error unclear = Invalid("the macro {} declares something", name);
  if (macros_.count(name) > 1 || arguments.empty() || arguments.size() != parameters.size()) {
    return unclear;
  }
  const size_t list_size = (2 * arguments.size()) + 1;
  std::vector<Token> expansion(definition.begin() + static_cast<ptrdiff_t>(list_size),
                               definition.end());
  for (Token& token : expansion) {
    const auto parameter = std::ranges::find(parameters, token.text);
    if (parameter != parameters.end()) token.text = arguments[parameter - parameters.begin()];
  }
  KILN_TRY(const size_t size, ReadDeclaration(expansion));
  if (size != expansion.size()) return unclear;
  return at + 1 + list_size;
}

Result<size_t> Helpers::ReadDeclaration(std::span<const Token> tokens) {
  const std::string_view first = tokens.empty() ? "" : tokens[0].text;
  if (!IsOneOf(first, kDeclarationStarts)) return Invalid("a declaration starts with {}", first);
  int braces = 0;
  int calls = 0;
  bool is_function = false;
  for (size_t i = 0; i < std::min(tokens.size(), kMostTokens); ++i) {
    const std::string_view text = tokens[i].text;
    const std::string_view next = i + 1 < tokens.size() ? tokens[i + 1].text : "";
    if (tokens[i].kind == Token::kDirective || IsOneOf(text, kNotInHelpers) ||
        (braces > 0 && text == "static")) {
      return Invalid("a helper holds {}", Trim(text.substr(0, 40)));
    }
    if (tokens[i].kind == Token::kWord) {
      mentioned_.insert(text);
      if (is_function && next == "(" && !MatchesAny(text, "__* return if sizeof") &&
          ++calls > kMostCalls) {
        return Invalid("a helper makes several calls");
      }
      if (braces > 0 && IsOneOf(next, "( <")) called_.insert(text);
      if (braces == 0 && next == "(" && text != "__align__") functions_.insert(text);
    }
    if (text == "{" && braces == 0) is_function = tokens[i - 1].text == ")";
    // A struct may have constructors that only set its members.
    if (text == "{" && braces > 0 && !is_function && next != "}") {
      return Invalid("a struct or namespace has a function");
    }
    braces += Nesting(tokens[i], "{", "}");
    if (braces == 0 && (text == ";" || text == "}")) return i + 1;
  }
  return Invalid("a helper is long");
}

Status Helpers::Finish() {
  for (const Directive& directive : survey_.flag_directives()) {
    KILN_TRY(ReadDirective(directive));
  }
  if (open_conditionals_ != 0) return Invalid("the kernels stand in a conditional");
  for (const std::string_view name : called_) {
    if (functions_.contains(name)) return Invalid("a helper calls the helper {}", name);
  }
  for (const auto& [name, macro] : macros_) {
    // A macro that stands for a type or a number hides nothing.
    const bool is_plain =
        std::ranges::all_of(std::span(macro->operands).subspan(1), [](const Token& token) {
          return IsDigit(token.text[0]) ||
                 IsOneOf(token.text, "unsigned signed char short int long float double . - ( )");
        });
    if (!is_plain && mentioned_.contains(name)) return Invalid("a helper uses the macro {}", name);
  }
  return {};
}

}  // namespace kiln::nvrtc
