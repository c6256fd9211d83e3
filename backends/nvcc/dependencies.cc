#include "kiln/backends/nvcc/dependencies.h"

#include <algorithm>
#include <filesystem>
#include <unordered_set>

#include "kiln/cxx/lexer.h"
#include "kiln/support/file.h"

namespace kiln::nvcc {
namespace {

constexpr int64_t kClockTickNs = 20'000'000;
constexpr int kMostLinks = 40;

// The rule is "output: FILE FILE \" on any number of lines, in make's quoting.
Strings FilesOf(std::string_view rule) {
  Strings files = {""};
  for (size_t i = rule.find(':') + 1; i < rule.size(); ++i) {
    const std::string_view pair = rule.substr(i, 2);
    if (pair == "\\ " || pair == "\\\t" || pair == "\\#" || pair == "$$") {
      files.back() += rule[++i];
    } else if (IsSpace(rule[i]) || pair == "\\\n") {
      files.emplace_back();
    } else {
      files.back() += rule[i];
    }
  }
  std::erase(files, "");
  return files;
}

// The headers are hashed only after the preprocessor has read them. This tells whether a path may
// have named other content by then: its file changed, or a link or folder on the way was swapped.
class ChangeFinder {
 public:
  explicit ChangeFinder(int64_t started_ns) : started_ns_(started_ns) {}

  bool HasChanged(const std::string& path, int links = 0) {
    if (path.empty() || path == "/" || steady_.contains(path)) return false;
    const auto status = StatLink(path);
    if (!status || links > kMostLinks || HasChanged(FolderOf(path), links)) return true;
    // A new entry sets both of a folder's times, and moving the folder sets only one.
    const bool only_grew =
        status->is_folder && status->stamp.changed_ns == status->stamp.modified_ns;
    if (!only_grew && status->stamp.changed_ns + kClockTickNs > started_ns_) return true;
    std::error_code is_no_link;
    const std::string target = std::filesystem::read_symlink(path, is_no_link);
    if (!is_no_link && HasChanged(JoinPath(FolderOf(path), target), links + 1)) return true;
    steady_.insert(path);
    return false;
  }

 private:
  int64_t started_ns_;
  std::unordered_set<std::string> steady_;
};

// Adds the headers that __has_include asks about. False if the text does not show them all.
bool AddProbed(std::string_view text, Strings& names) {
  if (!Contains(text, "__has_include")) return true;
  cxx::Lexer lexer(WithoutBom(text));
  while (const cxx::Token token = lexer.Next()) {
    if (token.kind == cxx::Token::kUnclear) return false;
    if (token.kind != cxx::Token::kDirective) continue;
    const cxx::Directive directive = cxx::Directive::Of(token.text);
    // Where it is defined, for compilers that lack it, it asks nothing.
    for (size_t i = directive.name == "define" ? 1 : 0; i < directive.operands.size(); ++i) {
      const auto rest = std::span(directive.operands).subspan(i);
      if (rest[0].text == "__has_include_next") return false;
      if (rest[0].text != "__has_include" || rest.size() < 2 || rest[1].text != "(") continue;
      const std::string_view header = cxx::HeaderName(rest.subspan(2));
      if (header.empty()) return false;
      names.emplace_back(header.substr(1, header.size() - 2));
    }
  }
  return true;
}

// A header's quoted includes are looked for beside it first. False if the text does not show them.
bool ProbeBeside(const std::string& header, std::string_view text, const auto& probe) {
  const size_t last = text.rfind("include");
  for (cxx::Lexer lexer(text); last != std::string_view::npos && lexer.offset() <= last;) {
    const cxx::Token token = lexer.Next();
    if (token.kind == cxx::Token::kUnclear) return false;
    if (token.kind != cxx::Token::kDirective) continue;
    const cxx::Directive directive = cxx::Directive::Of(token.text);
    if (!directive.name.starts_with("include")) continue;
    const std::string_view name = cxx::HeaderName(directive.operands);
    if (name.empty() || directive.name != "include") return false;
    if (name[0] == '"') probe(FolderOf(header), name.substr(1, name.size() - 2));
  }
  return true;
}

}  // namespace

void ReportDependencies(const Step& step, std::string_view rule, Strings folders,
                        const std::string& temp, int64_t started_ns) {
  const auto refuse = [&](const std::string& why) { step.Report(KILN_REPORT_UNCACHEABLE, why); };
  Strings probed;
  const auto check_text = [&](std::string_view text) {
    if (!AddProbed(text, probed)) refuse("nvcc does not tell what __has_include looked for");
  };
  ChangeFinder changes(started_ns);
  // A file that is there now may have been absent when the preprocessor looked.
  const auto look_for = [&](std::string_view folder, std::string_view name) {
    const std::string path = JoinPath(folder, name);
    const bool exists = Stat(path).has_value();
    if (!exists) step.Report(KILN_REPORT_ABSENT, path);
    if (exists && changes.HasChanged(path)) refuse(path + " changed during the compile");
    return exists;
  };
  const auto probe = [&](std::string_view folder, const std::string& name) {
    if (look_for(folder, name)) step.Report(KILN_REPORT_READ, JoinPath(folder, name));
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
    if (changes.HasChanged(path)) refuse(path + " changed during the compile");
    const std::string real = RealPath(path);
    if (std::any_of(system.begin(), system.end(), [&](auto& s) { return real.starts_with(s); })) {
      continue;
    }
    const Result<std::string> text = ReadFile(path);
    const size_t probes = probed.size();
    if (text) check_text(*text);
    const bool is_settled = text && ProbeBeside(path, *text, look_for);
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
      for (const std::string& folder : folders) look_for(folder, tail);
    }
  }
}

void ReportResponseFiles(const Step& step, const Strings& flags) {
  for (const std::string& word : Split(Join(flags, " "), " ,=")) {
    if (!word.starts_with('@')) continue;
    step.Report(KILN_REPORT_READ, word.substr(1));
    const Result<std::string> text = ReadFile(word.substr(1));
    if (text && Contains(*text, "@")) {
      step.Report(KILN_REPORT_UNCACHEABLE, word + " may name further response files");
    }
  }
}

}  // namespace kiln::nvcc
