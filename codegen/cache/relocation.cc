#include "kiln/codegen/cache/relocation.h"

#include <algorithm>

#include "kiln/artifact/device_library.h"
#include "kiln/codegen/job/encoding.h"
#include "kiln/codegen/paths/memo.h"
#include "kiln/codegen/paths/name_independence.h"
#include "kiln/codegen/paths/path_map.h"
#include "kiln/cxx/lexer.h"

namespace kiln {
namespace {

// What a text says of paths.
struct Mentions {
  explicit Mentions(std::string_view text) {
    for (const std::string_view line : Lines(text)) {
      const std::string_view start = Trim(line);
      if (!start.starts_with('#') && !Contains(line, "include")) continue;
      for (std::string& piece : Split(start, "\"<>")) {
        if (Contains(piece, "/") && !piece.starts_with("//")) paths.push_back(std::move(piece));
      }
    }
    may_expand_own_path = Contains(text, "__FILE__") || cxx::ContainsWord(text, "assert");
    hands_out_own_path =
        Contains(text, "__builtin_FILE") || cxx::ContainsWord(text, "source_location");
    if (!Contains(text, "__FILE__")) return;
    // A macro that stands for it alone may be used in any way.
    for (const std::string_view line : Lines(text)) {
      const std::string_view code =
          Trim(line.substr(0, std::min(line.find("//"), line.find("/*"))));
      hands_out_own_path = hands_out_own_path || code.ends_with("__FILE__");
    }
    // As one argument among others, or as a part of a longer text, it reaches the code as it is.
    cxx::Lexer lexer(text, cxx::Lexer::kFlat);
    for (cxx::Token token = lexer.Next(); token;) {
      const bool is_file = token.text == "__FILE__";
      token = lexer.Next();
      const bool is_passed_on = token.text == "," || token.text == "<" || token.text == "#" ||
                                token.kind != cxx::Token::kMark;
      may_fold_own_path = may_fold_own_path || (is_file && !is_passed_on);
    }
  }

  Strings paths;  // Each that an #include or a __has_include may name, if it has a folder.
  bool may_expand_own_path = false;
  bool may_fold_own_path = false;   // As sizeof(__FILE__) does, which leaves no trace in the code.
  bool hands_out_own_path = false;  // To code that may fold it.
};

std::shared_ptr<const Mentions> MentionsOf(const std::string& path, const Digest& content) {
  // It is never destroyed, since other threads may compile while the process exits.
  static auto* const memo = new Memo<std::shared_ptr<const Mentions>>(16384);
  return memo->Get(content, [&] {
    const Result<std::string> start = ReadPart(path, 0, 64);
    const bool is_binary = start && Contains(*start, {"\0", 1});
    const Result<std::string> text = is_binary ? std::string() : ReadFile(path);
    return std::make_shared<const Mentions>(text ? *text : "__FILE__)");
  });
}

// Other than that of libcu++'s constants, which is in cuda::std::__4, or 4cuda3std3__4 in a symbol.
bool HasUnnamedNamespace(std::string_view code) {
  constexpr std::string_view kName = "_GLOBAL__N__";
  constexpr size_t kRoomForNamespace = 16;
  for (size_t at = code.find(kName); at != code.npos; at = code.find(kName, at + 1)) {
    const size_t size = std::min(at, kRoomForNamespace);
    if (!Contains(code.substr(at - size, size), "4cuda3std3__")) return true;
  }
  return false;
}

Strings Joined(Strings first, const Strings& second) {
  Append(first, second);
  return first;
}

class Relocator {
 public:
  Relocator(const Entry& entry, const Job& job, Placement there, const Placement& here)
      : old_(entry),
        job_(job),
        there_(std::move(there)),
        here_(here),
        paths_(there_.roots, here_.roots),
        // GCC names a system header by its resolved path.
        texts_(Joined(there_.roots, OnlyResolved(there_)), Joined(here_.roots, here_.real_roots)) {}

  Result<Entry> Run(FileHashes& hashes) {
    for (size_t i = 0; i < here_.roots.size(); ++i) {
      if (there_.real_roots[i].empty() && !here_.real_roots[i].empty() &&
          there_.roots[i] != here_.roots[i]) {
        return Invalid("{} exists, and {} did not", here_.roots[i], there_.roots[i]);
      }
    }
    Entry moved = {.variant = old_.variant,
                   .place = job_.place,
                   .variables = old_.variables,
                   .size = old_.size};
    KILN_TRY(moved.own_files, Move(old_.own_files));
    if (old_.toolkit_files != nullptr) {
      KILN_TRY(FileSet files, Move(old_.toolkit_files->files()));
      moved.toolkit_files = std::make_shared<ToolkitHeaders>(std::move(files));
    }
    if (const auto change = moved.FirstChangedFile(job_.folder, hashes)) {
      return Invalid("{}", *change);
    }
    KILN_TRY(CheckTexts());
    if (!job_.ignores_paths) KILN_TRY(CheckResult(moved));
    moved.record = Move(old_.record);
    return moved;
  }

 private:
  static Strings OnlyResolved(const Placement& placement) {
    Strings resolved = placement.real_roots;
    for (std::string& root : resolved) {
      if (Contains(placement.roots, root)) root.clear();
    }
    return resolved;
  }

  static Error Holds(std::string_view path, std::string_view now) {
    return Invalid(
        "its result holds the path {}, which is {} now; cache_ignores_paths would serve it", path,
        now);
  }

  Result<FileSet> Move(FileSet set) const {
    const PathMap::Move* ambiguous = nullptr;
    const auto move = [&](std::string& path) {
      const PathMap::Move* root = paths_.Find(path);
      if (root != nullptr && paths_.IsAmbiguous(*root)) ambiguous = root;
      path = paths_.Path(path);
    };
    for (FileSet::File& file : set.files) move(file.path);
    std::ranges::for_each(set.absent, move);
    std::ranges::for_each(set.folders, move);
    if (ambiguous == nullptr) return set;
    return Invalid("two of its folders were both {}, and differ now", ambiguous->from);
  }

  Record Move(Record record) const {
    const auto move = [&](std::string& text) { text = texts_.Text(text); };
    const auto move_options = [&](std::vector<UsedOption>& options) {
      for (UsedOption& option : options) std::ranges::for_each(option.values, move);
    };
    move(record.contents.log);
    move(record.contents.policy);
    for (std::string& entry : record.included) entry = entry[0] + texts_.Path(entry.substr(1));
    for (SourceFacts& source : record.sources) move(source.name);
    move_options(record.honoured_by_route);
    for (StepFacts& step : record.steps) {
      for (std::string* text : {&step.input, &step.flags, &step.trouble}) move(*text);
      for (IgnoredOption& ignored : step.ignored) move(ignored.item);
      std::ranges::for_each(step.notes, move);
      move_options(step.honoured);
    }
    return record;
  }

  // A header was taken to move with the longest root that holds it. That is wrong if the text
  // which includes it spells that root, or the end of it.
  Status CheckSpelling(const std::string& spelled) const {
    if (spelled.starts_with('/')) {
      if (paths_.Path(spelled) == spelled) return {};
      return Invalid("it includes {} by that very path", spelled);
    }
    for (const auto& [from, to] : paths_.moves()) {
      for (size_t slash = spelled.find('/'); slash != std::string::npos;
           slash = spelled.find('/', slash + 1)) {
        const std::string tail = "/" + spelled.substr(0, slash);
        if (!from.ends_with(tail)) continue;
        const std::string path = from + spelled.substr(slash);
        const std::string parent = from.substr(0, from.size() - tail.size());
        const auto holds_it = [&](const std::string& absent) { return IsWithin(path, absent); };
        const bool was_sought =
            std::ranges::count(old_.own_files.files, path, &FileSet::File::path) > 0 ||
            (paths_.Find(parent) != nullptr &&
             std::ranges::any_of(old_.own_files.absent, holds_it));
        if (was_sought && paths_.Path(parent) + tail != to) {
          return Invalid("it includes {}, which has moved to {}", spelled, paths_.Path(path));
        }
      }
    }
    return {};
  }

  Status CheckTexts() {
    const auto check = [&](const Mentions& mentions) -> Status {
      for (const std::string& spelled : mentions.paths) KILN_TRY(CheckSpelling(spelled));
      return {};
    };
    for (const std::string& flag : MacroFlags()) KILN_TRY(check(Mentions("#" + flag)));
    for (const Source& source : job_.sources) {
      if (source.format != Format::kCuda) continue;
      KILN_TRY(check(Mentions(source.bytes)));
      for (const Source::Header& header : source.headers) KILN_TRY(check(Mentions(header.text)));
    }
    for (const FileSet::File& file : old_.own_files.files) {
      const std::string path = JoinPath(job_.folder, paths_.Path(file.path));
      if (path.starts_with("/usr/include/")) continue;
      const std::shared_ptr<const Mentions> mentions = MentionsOf(path, file.content);
      KILN_TRY(check(*mentions));
      if (paths_.Path(file.path) == file.path) continue;
      if (NameOf(path) != NameOf(file.path)) KILN_TRY(CheckNoTextNames(NameOf(file.path)));
      if (mentions->may_expand_own_path) may_expand_ = file.path;
      // libcu++ does that only for its assertions and exceptions.
      const bool is_handed_out = mentions->hands_out_own_path && !Contains(path, "/cuda/std/");
      if (mentions->may_fold_own_path || is_handed_out) may_fold_ = file.path;
    }
    return {};
  }

  // A file with a generated name was taken to be renamed. That is wrong if a text spells its name.
  Status CheckNoTextNames(const std::string& name) const {
    const auto spells_it = [&](std::string_view text) { return Contains(text, name); };
    const auto source_spells_it = [&](const Source& source) {
      return spells_it(source.bytes) ||
             std::ranges::any_of(source.headers, spells_it, &Source::Header::text);
    };
    const auto file_spells_it = [&](const FileSet::File& file) {
      const std::string path = JoinPath(job_.folder, paths_.Path(file.path));
      const Result<std::string> text =
          HoldsCompiledCodeOrScript(path) ? std::string() : ReadFile(path);
      return !text || spells_it(*text);
    };
    if (std::ranges::any_of(MacroFlags(), spells_it) ||
        std::ranges::any_of(job_.sources, source_spells_it) ||
        std::ranges::any_of(old_.own_files.files, file_spells_it)) {
      return Invalid("it includes {} by that very name", name);
    }
    return {};
  }

  Strings MacroFlags() const {
    Strings flags;
    for (const Setting& setting : job_.settings) {
      if (setting.name == option::kDefineMacro) Append(flags, setting.values);
      if (setting.name == option::kPreInclude) {
        std::ranges::copy_if(setting.values, std::back_inserter(flags),
                             [](const std::string& path) { return !path.starts_with('/'); });
      }
    }
    const Strings& view = job_.goal.command ? job_.goal.command->view : Strings();
    for (size_t i = 1; i < view.size(); ++i) {
      if (view[i].starts_with("-D") || view[i - 1] == "-D") flags.push_back(view[i]);
    }
    return flags;
  }

  // Whether the code is the same at the new paths.
  Status CheckResult(const Entry& moved) const {
    const Record& record = old_.record;
    const Format format = record.contents.format;
    const Result<Strings> inner =
        format == Format::kLibrary ? UnpackAll(record.contents.image) : Strings();
    std::vector<std::string_view> texts = {record.contents.image, record.ptx_of_cubin};
    if (inner) texts.insert(texts.end(), inner->begin(), inner->end());
    const auto has = [&](std::string_view part) {
      return std::ranges::any_of(texts,
                                 [&](std::string_view text) { return Contains(text, part); });
    };

    for (size_t i = 0; i < here_.debug_tails.size(); ++i) {
      const std::string &then = there_.debug_tails[i], &now = here_.debug_tails[i];
      if (then != now) return Holds(Split(then, "\n")[0], Split(now, "\n")[0]);
    }
    if (there_.folder != here_.folder) return Holds(there_.folder, here_.folder);
    for (const std::string_view text : texts) {
      if (const PathMap::Move* move = texts_.FindInText(text)) return Holds(move->from, move->to);
    }
    // Neither LTO IR nor a host's debug information shows its strings.
    const bool hides_strings = format == Format::kLtoIr || !inner;
    const bool hides_paths = !here_.folder.empty() && (hides_strings || format == Format::kLibrary);
    for (const auto& [from, to] : texts_.moves()) {
      if (from != to && (hides_paths || has(AsPtxNumbers(from + "/")))) return Holds(from, to);
    }
    const std::string& header = may_fold_.empty() && hides_strings ? may_expand_ : may_fold_;
    if (!header.empty()) return Holds(header, paths_.Path(header));

    // Symbols that are local to a source are named after a checksum of its path. Only those of the
    // constants that headers define are of no use to a program.
    const auto is_local = [](const KernelInfo& kernel) {
      return Contains(kernel.name, "_INTERNAL_");
    };
    const bool has_local_names = format == Format::kObject || format == Format::kLtoIr ||
                                 std::ranges::any_of(texts, HasUnnamedNamespace) ||
                                 has("__cudaRegisterLinkedBinary") ||
                                 std::ranges::any_of(record.contents.kernels, is_local);
    for (size_t i = 0; i < job_.sources.size(); ++i) {
      const Source& source = job_.sources[i];
      const bool is_renamed = record.sources[i].name != source.name;
      if (there_.source_paths[i] == here_.source_paths[i] && !is_renamed) continue;
      const bool is_file_renamed = NameOf(record.sources[i].name) != NameOf(source.name);
      // A line table has a file's name apart from its folder, so the search above can miss it.
      if ((has_local_names && source.format == Format::kCuda) ||
          (is_file_renamed && job_.embeds_folder) ||
          (is_renamed &&
           !IsIndependentOfName(source, MacroFlags(), FilesOf(moved), is_file_renamed))) {
        return Holds(there_.source_paths[i], here_.source_paths[i]);
      }
    }
    return {};
  }

  Strings FilesOf(const Entry& entry) const {
    Strings paths;
    for (const FileSet::File& file : entry.own_files.files)
      paths.push_back(JoinPath(job_.folder, file.path));
    if (entry.toolkit_files == nullptr) return paths;
    for (const FileSet::File& file : entry.toolkit_files->files().files) paths.push_back(file.path);
    return paths;
  }

  const Entry& old_;
  const Job& job_;
  const Placement there_;
  const Placement& here_;
  const PathMap paths_;
  const PathMap texts_;
  // A header that has moved, and that may have put its path into the code, or a number made of it.
  std::string may_expand_, may_fold_;
};

}  // namespace

Result<Entry> Relocate(const Entry& entry, const Job& job, const Placement& here,
                       FileHashes& hashes) {
  Placement there;
  if (!DecodePlacement(entry.placement, there) || there.roots.size() != here.roots.size() ||
      there.real_roots.size() != here.roots.size() ||
      there.source_paths.size() != job.sources.size() ||
      there.debug_tails.size() != job.sources.size() ||
      entry.record.sources.size() != job.sources.size()) {
    return Invalid("its entry is damaged");
  }
  return Relocator(entry, job, std::move(there), here).Run(hashes);
}

}  // namespace kiln
