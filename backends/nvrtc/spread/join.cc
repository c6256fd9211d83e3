#include "kiln/backends/nvrtc/spread/join.h"

#include <algorithm>
#include <map>
#include <set>

#include "kiln/backends/nvrtc/source/survey.h"

namespace kiln::nvrtc {
namespace {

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

std::optional<std::string> JoinDiagnostics(const Strings& logs, const std::string& name,
                                           size_t common_lines) {
  Strings kept, unused;
  std::string hint;
  for (const std::string& log : logs) {
    for (const std::string& paragraph : Paragraphs(log)) {
      if (paragraph.starts_with("Remark: ")) {
        hint = paragraph;
        continue;
      }
      const size_t close = paragraph.find("): warning #", name.size());
      const auto has_it = [&](const std::string& other) { return Contains(other, paragraph); };
      if (!paragraph.starts_with(name + "(") || close == std::string::npos) {
        // A header's use of a deprecated type is met before any kernel, and so by every group.
        if (!Contains(paragraph, "#1444-D") || !std::ranges::all_of(logs, has_it))
          return std::nullopt;
        if (&log == logs.data()) kept.push_back(paragraph);
        continue;
      }
      const std::string_view message =
          std::string_view(paragraph).substr(paragraph.find('#', close));
      const auto line = ParseInteger(paragraph.substr(name.size() + 1, close - name.size() - 1));
      if (line && std::cmp_greater(*line, common_lines)) {
        if (!message.starts_with("#177-D: variable") &&
            !MatchesAny(message, "#550-D:* #1046-D:*")) {
          return std::nullopt;
        }
        kept.push_back(paragraph);
        continue;
      }
      // Unused functions are reported last. One that any group uses is not unused.
      if (!message.starts_with("#177-D: function")) return std::nullopt;
      if (&log == logs.data() && std::ranges::all_of(logs, has_it)) unused.push_back(paragraph);
    }
  }
  Append(kept, unused);
  if (!kept.empty()) kept[0] += hint;
  return Join(kept, "");
}

}  // namespace kiln::nvrtc
