#include "kiln/backends/nvrtc/preamble/preamble.h"

#include <algorithm>
#include <optional>

#include "kiln/cxx/lexer.h"
#include "kiln/support/text.h"

namespace kiln::nvrtc {
namespace {

using cxx::Token;

// These differ between a header and the main file, or are not kept in a precompiled header.
constexpr std::string_view kPlaceDependent =
    "__FILE__ __FILE_NAME__ __BASE_FILE__ __INCLUDE_LEVEL__ __COUNTER__ __TIME__ __DATE__ "
    "__TIMESTAMP__ __builtin_FILE __has_include_next _Pragma __pragma";
constexpr size_t kMostCuts = 16;
constexpr std::string_view kStatementStarts =
    "using typedef struct class union enum template static_assert namespace";

// NVRTC 13.5 forgets a `#pragma pack` that a precompiled header leaves open. The body then fails on
// this struct's size, and is compiled plainly.
constexpr std::string_view kPackingProbe = "{ char __narrow; double2 __wide; }";

bool DependsOnPlace(const Token& token) {
  return token.text.starts_with('_') && IsOneOf(token.text, kPlaceDependent);
}

class Scanner {
 public:
  explicit Scanner(std::string_view source) : lexer_(source) {}

  std::vector<Cut> Scan() {
    while (const Token token = lexer_.Next()) {
      if (token.kind == Token::kUnclear) break;
      if (!(token.kind == Token::kDirective ? OnDirective(token.text) : OnCode(token))) break;
    }
    if (inside_conditional_) cuts_.push_back(*inside_conditional_);
    // Each cut costs a hash of the text before it, and a look for its file.
    if (cuts_.size() > kMostCuts) cuts_.erase(cuts_.begin() + kMostCuts - 1, cuts_.end() - 1);
    return std::move(cuts_);
  }

 private:
  struct Conditional {
    size_t brace_depth;
    bool in_first_branch = true;
  };

  bool IsBetweenStatements() const { return statement_.empty() && braces_.empty(); }

  // Each of these returns whether the preamble goes on.
  bool OnDirective(std::string_view text) {
    const auto [name, operands] = cxx::Directive::Of(text);
    if (std::ranges::any_of(operands, DependsOnPlace)) return false;
    const bool is_conditional = IsOneOf(name, "if ifdef ifndef elif else endif");
    if (is_conditional && !OnConditional(name)) return false;
    if (!is_conditional && !IsOneOf(name, "include define undef error warning")) return false;
    if (name == "include") has_uncut_include_ = true;
    if (!has_uncut_include_ || !IsBetweenStatements() || !text.ends_with('\n')) return true;

    const auto is_first = [](const Conditional& c) { return c.in_first_branch; };
    if (conditionals_.empty()) {
      cuts_.push_back({lexer_.offset(), 0, has_code_});
      has_uncut_include_ = false;
      inside_conditional_.reset();
    } else if (name == "include" &&
               std::all_of(conditionals_.begin(), conditionals_.end(), is_first)) {
      inside_conditional_ = {lexer_.offset(), conditionals_.size(), has_code_};
    }
    return true;
  }

  bool OnConditional(std::string_view name) {
    // Only one branch is real, so all must leave the same braces open.
    if (!statement_.empty() && !IsInBody()) return false;
    if (name.starts_with("if")) {
      conditionals_.push_back({braces_.size()});
      return true;
    }
    if (conditionals_.empty() || conditionals_.back().brace_depth != braces_.size()) return false;
    conditionals_.back().in_first_branch = false;
    if (name == "endif") conditionals_.pop_back();
    return true;
  }

  bool IsInBody() const { return !braces_.empty() && braces_.back() == kBody; }

  bool OnCode(const Token& token) {
    const std::string_view text = token.text;
    has_code_ = true;
    if (DependsOnPlace(token) || text == "__global__") return false;
    if (IsInBody()) {
      if (text == "{") braces_.push_back(kBody);
      if (text == "}") braces_.pop_back();
      just_closed_ = !IsInBody();
      return true;
    }
    if (std::exchange(just_closed_, false) && text != ";") {
      if (statement_ == "template") {
        statement_ = "";  // A function template ends with its body.
      } else if (statement_ != "typedef") {
        return false;  // A variable of the type that was just defined.
      }
    }
    if (statement_.empty()) return OnStatementStart(text);
    if (text == "static" || (text == "{" && previous_ == "namespace")) return false;
    previous_ = text;
    if (text == "{") braces_.push_back(statement_ == "namespace" ? kNamespace : kBody);
    if (text == ";" || (text == "{" && statement_ == "namespace")) statement_ = "";
    return text != "}";
  }

  bool OnStatementStart(std::string_view text) {
    previous_ = text;
    if (text == "}" && !braces_.empty()) {
      braces_.pop_back();
    } else if (text != ";") {
      statement_ = text;
    }
    return statement_.empty() || IsOneOf(statement_, kStatementStarts);
  }

  enum Brace : uint8_t { kNamespace, kBody };

  cxx::Lexer lexer_;
  std::vector<Cut> cuts_;
  std::optional<Cut> inside_conditional_;  // Used only if the conditional's end is out of reach.
  std::vector<Conditional> conditionals_;
  std::vector<Brace> braces_;
  std::string_view statement_;  // The first word of the open statement at namespace scope.
  std::string_view previous_;
  bool has_code_ = false;
  bool just_closed_ = false;
  bool has_uncut_include_ = false;
};

}  // namespace

std::vector<Cut> FindCuts(std::string_view source) {
  if (!Contains(source, "include")) return {};
  return Scanner(source).Scan();
}

// No other scope, C linkage, specifier or attribute allows an explicit specialisation. NVRTC lets a
// macro's arguments run past the end of a header; there the lone parenthesis ends them too early.
std::string ScopeProbe(size_t number) {
  return Fmt("template <> struct {}<__kiln_open {})> {{}};\n", kScopeProbeName, number);
}

std::string HeaderOf(std::string_view preamble, const Cut& cut, std::string_view name) {
  std::string header = Fmt("template <int> struct {};\n#define __kiln_open (\n#line 1 {}\n{}",
                           kScopeProbeName, name.empty() ? "" : Fmt("\"{}\"", name), preamble);
  // The conditions may no longer hold by the time the body is read, so their results are recorded.
  for (size_t level = cut.open_conditionals; level > 0; --level) {
    header += Fmt("#define __KILN_TAKEN_{}\n#endif\n", level);
  }
  return header + Fmt("{}struct __kiln_before {};\n", ScopeProbe(0), kPackingProbe);
}

std::string BodyAt(std::string_view source, const Cut& cut, std::string_view header_name,
                   std::string_view definitions) {
  const auto lines =
      static_cast<size_t>(std::count(source.begin(), source.begin() + cut.offset, '\n'));
  // Without the pragma, the directives that follow would go into the precompiled header too.
  std::string body = Fmt(
      "#include \"{}\"\n#pragma nv_hdrstop\nstruct __kiln_after {};\n"
      "typedef char __kiln_packs_alike[sizeof(__kiln_before) == sizeof(__kiln_after) ? 1 : -1];\n"
      "{}#line {}\n",
      header_name, kPackingProbe, definitions, lines + 1 - cut.open_conditionals);
  for (size_t level = 1; level <= cut.open_conditionals; ++level) {
    body += Fmt("#ifdef __KILN_TAKEN_{}\n", level);
  }
  return body.append(source.substr(cut.offset));
}

Status CheckHeaderText(std::string_view name, std::string_view text, bool has_counter) {
  const std::string joined = cxx::JoinContinuedLines(text);
  // Parts of the names, so that a macro which pastes one together is found too.
  Strings parts = Split(
      "INCLUDE_LEVEL _LEVEL__ BASE_FILE __TIME __DATE hdrstop __kiln_before __kiln_scope "
      "__kiln_open",
      " ");
  if (has_counter) Append(parts, {"__COUNTER", "COUNTER__"});
  for (const std::string& part : parts) {
    if (Contains(joined, part)) return Invalid("{} uses {}", name, part);
  }
  // This is the one start of a declaration that the scope's probe would complete.
  constexpr std::string_view kLinkage = "\"C++\"";
  for (size_t at = joined.find(kLinkage); at != std::string::npos;
       at = joined.find(kLinkage, at + 1)) {
    const std::string_view rest = Trim(std::string_view(joined).substr(at + kLinkage.size()));
    const bool ends_line =
        Trim(joined.substr(at, joined.find('\n', at) - at)) == kLinkage && !rest.starts_with('{');
    if (ends_line || rest.starts_with('/')) {
      return Invalid("{} may leave extern \"C++\" open", name);
    }
  }
  return {};
}

}  // namespace kiln::nvrtc
