#include "kiln/backends/nvrtc/spread/kernel_groups.h"

#include <algorithm>
#include <map>
#include <set>

#include "kiln/backends/nvrtc/library/lexer.h"

namespace kiln::nvrtc {
namespace {

// About 200 ms of work, against the 60 that starting a compile costs.
constexpr size_t kLeastGroupBytes = 24 << 10;
constexpr size_t kLeastGroups = 3;
// A helper without loops, and shorter than this, is always inlined.
constexpr size_t kMostHelperBytes = 2048;

struct Statement {
  size_t end = 0;
  bool is_plain_kernel = false;  // A definition, and no template.
  bool may_be_shared_call = false;
};

// Up to the next semicolon, closing brace or directive at file scope. Nothing at the end, or on
// doubt, which sets `doubt`.
std::optional<Statement> NextStatement(Lexer& lexer, bool& doubt) {
  const size_t start = lexer.offset();
  bool is_kernel = false, is_template = false, has_loop = false, has_directive = false;
  for (int depth = 0;;) {
    const Token token = lexer.Next();
    const std::string_view text = token.text;
    doubt = token.kind == Token::kUnclear || (token.kind == Token::kEnd && is_kernel);
    if (doubt || token.kind == Token::kEnd) return std::nullopt;
    if (token.kind == Token::kWord) {
      is_kernel = is_kernel || (depth == 0 && text == "__global__");
      is_template = is_template || (depth == 0 && (text == "template" || text == "static"));
      has_loop = has_loop || text == "for" || text == "while" || text == "goto";
    } else if (token.kind == Token::kDirective) {
      has_directive = has_directive || !text.starts_with("#pragma unroll");
    }
    depth += static_cast<int>(text == "{") - static_cast<int>(text == "}");
    if (depth > 0 || (text != ";" && text != "}" && token.kind != Token::kDirective)) continue;
    const bool is_plain_kernel = is_kernel && text == "}" && !is_template && !has_directive;
    const bool is_large = text == "}" && lexer.offset() - start > kMostHelperBytes;
    return Statement{lexer.offset(), is_plain_kernel, !is_plain_kernel && (has_loop || is_large)};
  }
}

Strings Paragraphs(std::string_view log) {
  Strings paragraphs;
  while (!log.empty()) {
    const size_t size = std::min(log.find("\n\n"), log.size() - 2) + 2;
    paragraphs.emplace_back(log.substr(0, size));
    log.remove_prefix(paragraphs.back().size());
  }
  return paragraphs;
}

// Constants of libcu++ become variables, whether or not a kernel uses them. The name of an internal
// one starts with that of the module's first kernel.
constexpr std::string_view kLibraryNamespace = "4cuda";

}  // namespace

std::string KernelGroups::SourceOf(size_t group) const {
  return Fmt("{}\n#line {}\n{}", common, groups[group].first_line, groups[group].text);
}

std::optional<KernelGroups> GroupKernels(std::string_view source) {
  if (source.size() < kLeastGroups * kLeastGroupBytes) return std::nullopt;
  // A source with one large kernel is common, and not worth reading.
  size_t mention = source.find("__global__");
  for (size_t i = 1; i < kLeastGroups && mention != std::string_view::npos; ++i) {
    mention = source.find("__global__", mention + 1);
  }
  if (mention == std::string_view::npos) return std::nullopt;
  for (const char* word :
       {"noinline", "printf", "assert(", "__constant__", "__COUNTER__", "#line"}) {
    if (Contains(source, word)) return std::nullopt;
  }

  KernelGroups result;
  Lexer lexer(source);
  bool doubt = false;
  size_t line = 1;
  size_t at = 0;
  while (const auto statement = NextStatement(lexer, doubt)) {
    const std::string_view text = source.substr(at, statement->end - at);
    at = statement->end;
    if (!statement->is_plain_kernel) {
      if (!result.groups.empty() || statement->may_be_shared_call) return std::nullopt;
      result.common = source.substr(0, statement->end);
    } else if (result.groups.empty() || result.groups.back().text.size() >= kLeastGroupBytes) {
      result.groups.push_back({text, line});
    } else {
      std::string_view& last = result.groups.back().text;
      last = {last.data(), last.size() + text.size()};
    }
    line += std::ranges::count(text, '\n');
  }
  if (doubt || result.groups.size() < kLeastGroups) return std::nullopt;
  return result;
}

std::optional<std::string> JoinPtx(const Strings& modules) {
  std::string declarations, kernels;
  std::map<std::string, std::string_view> declared;
  std::set<size_t> constant_counts;
  for (const std::string& module : modules) {
    size_t constants = 0;
    bool in_kernel = false;
    int depth = 0;
    for (const std::string_view line : Lines(module)) {
      const std::string_view code = Trim(line.substr(0, line.find("//")));
      in_kernel = in_kernel || code.starts_with(".visible .entry ");
      if (in_kernel) {
        kernels += line;
        depth += static_cast<int>(std::ranges::count(code, '{') - std::ranges::count(code, '}'));
        in_kernel = depth > 0 || code != "}";
        continue;
      }
      if (code.empty()) continue;
      const Strings words = Split(code.substr(0, code.find_first_of("[=;")), " \t");
      const bool is_header =
          IsOneOf(words.empty() ? "" : words[0], ".version .target .address_size");
      const bool is_variable = code.starts_with(".global ");
      if (const size_t at = code.find(kLibraryNamespace);
          is_variable && at != std::string_view::npos) {
        ++constants;
        if (declared.emplace(code.substr(at), code).second) declarations += line;
        continue;
      }
      if (!is_header && !code.starts_with(".extern .shared ") &&
          !(is_variable && words.back().starts_with("__cudart_"))) {
        return std::nullopt;
      }
      const auto [known, is_new] = declared.emplace(is_header ? words[0] : words.back(), code);
      if (known->second != code) return std::nullopt;
      if (is_new) declarations += line;
    }
    constant_counts.insert(constants);
  }
  // Their order decides the offsets by which kernels reach any variable.
  if (constant_counts.size() > 1 || Contains(kernels, kLibraryNamespace)) return std::nullopt;
  return declarations + kernels;
}

std::string JoinDiagnostics(const Strings& logs, const std::string& name, size_t common_lines) {
  Strings kept;
  std::string hint;
  for (const std::string& log : logs) {
    for (const std::string& paragraph : Paragraphs(log)) {
      if (paragraph.starts_with("Remark: ")) {
        hint = paragraph;
        continue;
      }
      const std::string_view rest = paragraph.starts_with(name + "(")
                                        ? std::string_view(paragraph).substr(name.size() + 1)
                                        : "";
      const bool is_own = ParseInteger(rest.substr(0, rest.find(')'))).value_or(0) >
                          static_cast<int64_t>(common_lines);
      const auto has_it = [&](const std::string& other) { return Contains(other, paragraph); };
      if (is_own || (&log == logs.data() && std::ranges::all_of(logs, has_it))) {
        kept.push_back(paragraph);
      }
    }
  }
  if (!kept.empty()) kept[0] += hint;
  return Join(kept, "");
}

}  // namespace kiln::nvrtc
