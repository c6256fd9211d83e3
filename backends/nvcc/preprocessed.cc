#include "kiln/backends/nvcc/preprocessed.h"

#include <unordered_set>

#include "kiln/cxx/lexer.h"

namespace kiln::nvcc {
namespace {

// `# LINE "FILE" FLAGS`. The flag 1 enters FILE, 2 returns to it, and 3 marks a system header.
struct Marker {
  std::string_view whole;  // With its line ending.
  std::string_view quoted_name;
  std::string_view flags;
  size_t line = 0;
};

void ForEachMarker(std::string_view text, const auto& visit) {
  for (size_t start = 0; start < text.size();) {
    const size_t end = std::min(text.find('\n', start), text.size() - 1) + 1;
    const std::string_view row = text.substr(start, end - start);
    start = end;
    if (!row.starts_with("# ")) continue;
    const size_t open = row.find(" \"");
    const auto line = open != row.npos ? ParseInteger(row.substr(2, open - 2)) : std::nullopt;
    const size_t close = row.rfind('"');
    if (!line || close <= open + 1) continue;
    visit(Marker{row, row.substr(open + 1, close - open), row.substr(close + 1),
                 static_cast<size_t>(*line)});
  }
}

}  // namespace

std::string QuotedName(std::string_view name) {
  return Fmt("\"{}\"",
             ReplaceAll(ReplaceAll(ReplaceAll(name, "\\", "\\\\"), "\"", "\\\""), "\n", " "));
}

std::optional<PreambleEnd> FindPreambleEnd(std::string_view text, std::string_view quoted_name) {
  std::optional<PreambleEnd> end;
  ForEachMarker(text, [&](const Marker& marker) {
    // Even a source without includes follows cuda_runtime.h.
    const bool is_first = !end && marker.line > 0 && marker.whole.data() != text.data();
    if (marker.quoted_name == quoted_name && (is_first || marker.flags.starts_with(" 2"))) {
      end = {static_cast<size_t>(marker.whole.data() - text.data()), marker.line};
    }
  });
  return end;
}

std::string RenameInMarkers(std::string_view text, std::string_view from, std::string_view to) {
  if (from == to) return std::string(text);
  std::string renamed;
  renamed.reserve(text.size());
  const char* copied_up_to = text.data();
  ForEachMarker(text, [&](const Marker& marker) {
    if (marker.quoted_name != from) return;
    renamed.append(copied_up_to, marker.quoted_name.data()).append(to);
    copied_up_to = marker.flags.data();
  });
  return renamed.append(copied_up_to, text.data() + text.size());
}

bool HasCodeOf(std::string_view text, std::string_view quoted_name) {
  bool has_code = false;
  ForEachMarker(text, [&](const Marker& marker) {
    if (marker.quoted_name != quoted_name) return;
    const std::string_view rest =
        Trim(text.substr(marker.whole.data() + marker.whole.size() - text.data()));
    has_code = has_code || !(rest.empty() || rest.starts_with("# "));
  });
  return has_code;
}

Strings IncludedFiles(std::span<const std::string> texts) {
  Strings files;
  std::unordered_set<std::string_view> seen;
  for (const std::string& text : texts) {
    ForEachMarker(text, [&](const Marker& marker) {
      const std::string_view name = marker.quoted_name.substr(1, marker.quoted_name.size() - 2);
      if (!marker.flags.starts_with(" 1") || name.starts_with('<') || !seen.insert(name).second) {
        return;
      }
      files.push_back(Fmt("{}{}", Contains(marker.flags, "3") ? 'S' : 'U', name));
    });
  }
  return files;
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
