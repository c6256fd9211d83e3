#include "kiln/backends/nvcc/parking/preprocessed.h"

#include "kiln/cxx/lexer.h"
#include "kiln/support/text.h"

namespace kiln::nvcc {

// A line marker is `# LINE "FILE" FLAGS`. The flag 2 is a return to FILE, and 3 a system header.

std::optional<PreambleEnd> FindPreambleEnd(std::string_view text, std::string_view quoted_name) {
  size_t name = text.rfind(Fmt(" {} 2\n", quoted_name));
  // Even a source without includes follows cuda_runtime.h.
  if (name == std::string_view::npos) name = text.find(Fmt(" {}\n", quoted_name));
  if (name == std::string_view::npos) return std::nullopt;
  const size_t start = text.rfind('\n', name) + 1;
  const std::string_view before = text.substr(start, name - start);
  const auto line = before.starts_with("# ") ? ParseInteger(before.substr(2)) : std::nullopt;
  if (!line || *line < 1) return std::nullopt;
  return PreambleEnd{text.find('\n', name) + 1, static_cast<size_t>(*line)};
}

std::string_view LinesBefore(std::string_view source, size_t line) {
  size_t size = 0;
  for (const std::string_view text : Lines(source)) {
    if (--line == 0) break;
    size += text.size();
  }
  return source.substr(0, size);
}

std::string MacrosOf(std::string_view dump) {
  std::string macros;
  bool is_system = false;
  for (const std::string_view line : Lines(dump)) {
    if (line.starts_with("#define ") || line.starts_with("#undef ")) macros += line;
    if (!line.starts_with("# ") || !Contains(line, "\"")) continue;
    if (Contains(line.substr(line.rfind('"')), "3") == is_system) continue;
    is_system = !is_system;
    macros += is_system ? "# 1 \"system\" 3 4\n" : "# 1 \"user\"\n";
  }
  return macros + "# 1 \"user\"\n";
}

std::string OpenConditionals(std::string_view text) {
  int depth = 0;
  cxx::Lexer lexer(text);
  while (const cxx::Token token = lexer.Next()) {
    if (token.kind == cxx::Token::kDirective) depth += cxx::Directive::Of(token.text).DepthChange();
  }
  std::string directives;
  for (; depth > 0; --depth) directives += "#if 1\n";
  return directives;
}

}  // namespace kiln::nvcc
