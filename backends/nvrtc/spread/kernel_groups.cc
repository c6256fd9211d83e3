#include "kiln/backends/nvrtc/spread/kernel_groups.h"

#include <algorithm>
#include <map>

#include "kiln/backends/nvrtc/spread/helpers.h"
#include "kiln/support/hash.h"

namespace kiln::nvrtc {
namespace {

// About 200 ms of work, against the 60 that starting a compile costs.
constexpr size_t kGroupBytes = 24 << 10;
constexpr size_t kLeastGroups = 3;
// What these give depends on where a kernel stands, on the other kernels, or on the clock.
constexpr std::string_view kNamesThatPreventSpreading =
    "__LINE__ __builtin_LINE __builtin_COLUMN assert printf __constant__ __noinline__ noinline "
    "__TIME__ __DATE__ __TIMESTAMP__";

struct Kernel {
  std::string_view name;
  size_t end = 0;  // The index of the token after it.
  bool is_definition = false;
};

class Reader {
 public:
  explicit Reader(const Survey& survey) : survey_(survey), tokens_(survey.tokens()) {}

  // Reads `[extern "C"] __global__ void [__launch_bounds__(...)] NAME(...)`, and a body or a `;`.
  std::optional<Kernel> KernelAt(size_t at) const {
    if (TextAt(at) == "extern" && TextAt(at + 1) == "\"C\"") at += 2;
    if (TextAt(at) != "__global__" || TextAt(at + 1) != "void") return std::nullopt;
    at += 2;
    if (TextAt(at) == "__launch_bounds__") at = SkipBrackets(at + 1, "(", ")");
    const std::string_view name = TextAt(at);
    at = SkipBrackets(at + 1, "(", ")");
    if (TextAt(at) == ";") return Kernel{name, at + 1};
    at = SkipBrackets(at, "{", "}");
    return at <= tokens_.size() ? std::optional(Kernel{name, at, true}) : std::nullopt;
  }

  // Refuses what could declare something outside the kernel, which another kernel might contradict.
  // Only equal declarations of dynamic shared memory are taken.
  Status CheckDeclarations(std::string_view kernel, size_t start, size_t end) {
    for (size_t at = start + 1; at < end; ++at) {
      if (tokens_[at].kind != Token::kWord) continue;
      if (IsOneOf(TextAt(at), kTypeDeclarations) ||
          (TextAt(at) != kernel && DeclaresFunction(at))) {
        return Invalid("the kernel {} declares a type or a function", kernel);
      }
      if (TextAt(at) != "extern") continue;
      size_t last = at;
      while (last < end && TextAt(last) != ";") ++last;
      const std::string text = cxx::Spelling(std::span(tokens_).subspan(at, last - at));
      if (!text.starts_with("extern __shared__ ") || !text.ends_with(" [ ]") ||
          Contains(text, ",") || externs_.emplace(TextAt(last - 3), text).first->second != text) {
        return Invalid("a kernel declares {}", text);
      }
    }
    return {};
  }

 private:
  // Whether the word at `at` follows a type and is followed by a parenthesis.
  bool DeclaresFunction(size_t at) const {
    if (TextAt(at + 1) != "(" ||
        MatchesAny(TextAt(at), "__* alignas asm volatile constexpr if for while switch sizeof")) {
      return false;
    }
    size_t type = at - 1;
    while (IsOneOf(TextAt(type), "* &")) --type;
    if (type != at - 1) {
      return IsOneOf(TextAt(type), "void bool char short int long unsigned float double const");
    }
    return tokens_[type].kind == Token::kWord && !IsOneOf(TextAt(type), "return else do");
  }

  std::string_view TextAt(size_t at) const { return at < tokens_.size() ? tokens_[at].text : ""; }

  // The index after the closing bracket. It is beyond the end if there is none, or if a directive
  // other than `#pragma unroll` comes first.
  size_t SkipBrackets(size_t at, std::string_view open, std::string_view close) const {
    if (TextAt(at) != open) return tokens_.size() + 1;
    for (int depth = 0; at < tokens_.size(); ++at) {
      const Token& token = tokens_[at];
      if (token.kind == Token::kDirective && survey_.DirectiveAt(at).name != "pragma") break;
      depth += static_cast<int>(token.text == open) - static_cast<int>(token.text == close);
      if (depth == 0) return at + 1;
    }
    return tokens_.size() + 1;
  }

  const Survey& survey_;
  const std::vector<Token>& tokens_;
  std::map<std::string_view, std::string> externs_;
};

}  // namespace

std::string KernelGroups::SourceOf(size_t group) const {
  return Fmt("{}\n#line {}\n{}", common, groups[group].first_line, groups[group].text);
}

Result<KernelGroups> GroupKernels(std::string_view source, const Survey& survey) {
  if (source.size() < kLeastGroups * kGroupBytes || survey.Count("__global__") < kLeastGroups) {
    return Invalid("the source is small, or has few kernels");
  }
  for (const std::string& name : Split(kNamesThatPreventSpreading, " ")) {
    if (survey.Count(name) > 0) return Invalid("the source uses {}", name);
  }
  // In inline assembly, %= is a number that counts through the whole source.
  if (Contains(source, "%=") || Contains(source, "%\"")) return Invalid("the source has %=");
  const std::vector<Token>& tokens = survey.tokens();
  const auto offset_after = [&](size_t count) -> size_t {
    return count == 0 ? 0 : tokens[count - 1].text.end() - source.begin();
  };

  Reader reader(survey);
  Helpers helpers(survey);
  std::map<std::string_view, size_t> declarations, definitions;
  KernelGroups result;
  size_t line = 1;
  bool starts_group = true;
  for (size_t at = 0; at < tokens.size();) {
    const std::optional<Kernel> kernel = reader.KernelAt(at);
    if (!kernel && !result.groups.empty()) {
      return Invalid("{} stands between or after the kernels", Trim(tokens[at].text.substr(0, 40)));
    }
    Result<size_t> end = kernel ? kernel->end : helpers.Read(at);
    KILN_TRY(const size_t next, std::move(end));
    // The last group takes the comments at the end too.
    const size_t last = next == tokens.size() ? source.size() : offset_after(next);
    const std::string_view text = source.substr(offset_after(at), last - offset_after(at));
    if (kernel) ++declarations[kernel->name];
    if (kernel && (kernel->is_definition || !result.groups.empty())) {
      KILN_TRY(reader.CheckDeclarations(kernel->name, at, next));
      // A declaration's bounds and linkage hold for the definition, so both must be in one group.
      if (!kernel->is_definition && reader.KernelAt(next).value_or(Kernel()).name != kernel->name) {
        return Invalid("a declaration of {} stands between the kernels", kernel->name);
      }
      if (kernel->is_definition && ++definitions[kernel->name] > 1) {
        return Invalid("two kernels have the name {}", kernel->name);
      }
      if (starts_group) result.groups.push_back({text.substr(0, 0), line});
      std::string_view& group = result.groups.back().text;
      group = {group.data(), group.size() + text.size()};
      // Each kernel decides alone whether its group ends with it, more often if it is long. A group
      // starts on a new line, so that warnings quote the lines as they are.
      const std::string_view rest = source.substr(last);
      starts_group = kernel->is_definition && Hash(kernel->name).low % kGroupBytes < text.size() &&
                     (rest.starts_with('\n') || rest.starts_with("\r\n"));
    } else {
      result.common = source.substr(0, last);
    }
    line += std::ranges::count(text, '\n');
    at = next;
  }
  KILN_TRY(helpers.Finish());
  for (const auto& [name, count] : declarations) {
    if (survey.Count(name) != count) return Invalid("other code names the kernel {}", name);
  }
  if (result.groups.size() < kLeastGroups) return Invalid("the source has few kernels");
  result.kernel_count = definitions.size();
  return result;
}

}  // namespace kiln::nvrtc
