#include "kiln/backends/nvcc/dependencies.h"

#include <algorithm>

#include "kiln/support/file.h"

namespace kiln::nvcc {
namespace {

// nvcc writes "target : first \", then one file a line.
Strings FilesOf(std::string_view rule) {
  Strings files;
  for (std::string_view line : Lines(rule.substr(rule.find(" : ") + 3))) {
    line = Trim(line);
    if (line.ends_with('\\')) line.remove_suffix(1);
    if (!Trim(line).empty()) files.push_back(ReplaceAll(Trim(line), "\\ ", " "));
  }
  return files;
}

// Adds the headers that __has_include asks about. False if one of them is named by a macro.
bool AddProbed(std::string_view text, Strings& names) {
  constexpr std::string_view kWord = "__has_include";
  for (size_t at = 0; (at = text.find(kWord)) != std::string_view::npos;) {
    // Where it is defined, for compilers that lack it, it asks nothing.
    const bool is_defined = Trim(text.substr(0, at)).ends_with("define");
    text = Trim(text.substr(at + kWord.size()));
    if (text.starts_with("_next")) return false;
    if (is_defined || !text.starts_with('(')) continue;
    text = Trim(text.substr(1));
    if (!text.starts_with('<') && !text.starts_with('"')) return false;
    names.emplace_back(text.substr(1, text.find_first_of(">\"\n", 1) - 1));
  }
  return true;
}

// A header's quoted includes are looked for beside it first. False if a macro names one.
bool ReportBeside(const Step& step, const std::string& header, std::string_view text) {
  for (std::string_view line : Lines(text)) {
    line = Trim(line);
    if (!line.starts_with('#') || !Trim(line.substr(1)).starts_with("include")) continue;
    line = Trim(Trim(line.substr(1)).substr(sizeof("include") - 1));
    if (line.starts_with('<')) continue;
    if (!line.starts_with('"')) return false;
    const std::string path = JoinPath(FolderOf(header), line.substr(1, line.find('"', 1) - 1));
    if (!Stat(path)) step.Report(KILN_REPORT_ABSENT, path);
  }
  return true;
}

}  // namespace

void ReportDependencies(const Step& step, std::string_view rule, Strings folders,
                        const std::string& temp, int64_t started_ns) {
  constexpr int64_t kClockTickNs = 20'000'000;
  const auto refuse = [&](const std::string& why) { step.Report(KILN_REPORT_UNCACHEABLE, why); };
  Strings probed;
  const auto check_text = [&](std::string_view text) {
    if (!AddProbed(text, probed)) refuse("nvcc does not tell what __has_include looked for");
  };
  const auto probe = [&](std::string_view folder, const std::string& name) {
    const std::string path = JoinPath(folder, name);
    step.Report(Stat(path) ? KILN_REPORT_READ : KILN_REPORT_ABSENT, path);
  };
  check_text(BytesOf(step.input()));
  for (const kiln_file* header : step.headers()) check_text(BytesOf(*header));

  Strings files = FilesOf(rule);
  std::erase_if(files, [&](const std::string& path) {
    return path.starts_with(temp) || path == step.input().name;
  });
  Strings system = {"/usr/include/", "/usr/lib/"};
  for (const std::string& folder : step.Tools("include")) system.push_back(RealPath(folder) + "/");
  for (const std::string& path : files) {
    step.Report(KILN_REPORT_READ, path);
    const auto status = Stat(path);
    if (!status || status->stamp.changed_ns + kClockTickNs > started_ns) {
      refuse(path + " changed during the compile");
    }
    const std::string real = RealPath(path);
    if (std::any_of(system.begin(), system.end(), [&](auto& s) { return real.starts_with(s); })) {
      continue;
    }
    const Result<std::string> text = ReadFile(path);
    const size_t probes = probed.size();
    if (text) check_text(*text);
    const bool is_settled = text && ReportBeside(step, path, *text);
    if (!is_settled && !Contains(folders, FolderOf(path))) folders.emplace_back(FolderOf(path));
    for (const std::string& name : std::span(probed).subspan(probes)) probe(FolderOf(path), name);
  }
  for (const std::string& name : probed) {
    for (const Strings* places : {&folders, &system}) {
      for (const std::string& folder : *places) probe(folder, name);
    }
  }

  // The rule does not say how a header was spelled, so each tail of its path counts.
  for (const std::string& path : files) {
    std::string tail;
    const Strings parts = Split(path, "/");
    for (auto part = parts.rbegin(); part != parts.rend() && *part != ".."; ++part) {
      tail = tail.empty() ? *part : JoinPath(*part, tail);
      for (const std::string& folder : folders) {
        if (!Stat(JoinPath(folder, tail))) step.Report(KILN_REPORT_ABSENT, JoinPath(folder, tail));
      }
    }
  }
}

}  // namespace kiln::nvcc
