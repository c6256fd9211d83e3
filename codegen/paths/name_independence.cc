#include "kiln/codegen/paths/name_independence.h"

#include <algorithm>
#include <memory>

#include "kiln/codegen/paths/memo.h"
#include "kiln/codegen/paths/path_map.h"
#include "kiln/cxx/macro_table.h"
#include "kiln/support/file_set.h"
#include "kiln/support/wire.h"

namespace kiln {
namespace {

// These give the name or the date of the file in which they are expanded. NVRTC defines `assert`
// itself, in a header that is no file.
constexpr std::string_view kNamesOfOwnFile = "__FILE__ __FILE_NAME__ __TIMESTAMP__ assert";
// Wherever it stands, this gives the main file's name.
constexpr std::string_view kNameOfMainFile = "__BASE_FILE__";
// As a default argument in a header, these give the name of the file that holds the call.
constexpr std::string_view kNamesOfCallersFile =
    "__builtin_FILE __builtin_FILE_NAME __builtin_source_location source_location";
// With these the name goes into debug information, or into symbols that a link must keep apart. The
// last two bring in further flags.
constexpr std::string_view kFlagsThatNeedName =
    "G device-debug lineinfo generate-line-info rdc relocatable-device-code dc device-c dlto "
    "dlink-time-opt lto ltoir ewp extensible-whole-program optf options-file";

using Summary = std::shared_ptr<const cxx::MacroSummary>;

// Null for a text that is unclear.
Summary Summarize(std::string_view text) {
  std::optional<cxx::MacroSummary> summary = cxx::MacroSummary::Of(text);
  return summary ? std::make_shared<const cxx::MacroSummary>(std::move(*summary)) : nullptr;
}

// Every word of the flags counts as expanded, so it does not matter how a tool spells -D. Nothing
// if a flag needs the name.
std::optional<cxx::Vocabulary> VocabularyOfFlags(const Strings& flags) {
  cxx::Vocabulary vocabulary;
  for (std::string flag : flags) {
    if (flag.starts_with("-I")) continue;
    const Strings parts = Split(flag, "=, ");
    for (const std::string& part : parts) {
      const std::string name = part.substr(std::min(part.find_first_not_of('-'), part.size()));
      const bool needs_name = part[0] == '-' && IsOneOf(name, kFlagsThatNeedName);
      if (part[0] == '@' || (needs_name && parts.back() != "false")) return std::nullopt;
    }
    if (Contains(flag, "#") || Contains(flag, "%:")) vocabulary.pasted = {""};
    std::ranges::replace_if(flag, std::not_fn(IsWordCharacter), ' ');
    Append(vocabulary.words, Split(flag, " "));
  }
  return vocabulary;
}

// Whether the expansion of `roots` might hold one of the `names`. Only the `pastable` ones count if
// token pasting alone could make them.
bool Reaches(const cxx::MacroTable& macros, std::vector<const cxx::Vocabulary*> roots,
             const Strings& names, const Strings& pastable) {
  auto reached = macros.Reach(roots, pastable);
  // NVRTC's built-in header is no file, and these macros of it paste their arguments.
  const cxx::Vocabulary pastes_anything = {.pasted = {""}};
  if (std::ranges::any_of(reached, [](std::string_view word) {
        return word.starts_with("NV_") || word.starts_with("_NV_") ||
               word.starts_with("__CUDART_API_");
      })) {
    roots.push_back(&pastes_anything);
    reached = macros.Reach(roots, pastable);
  }
  return std::ranges::any_of(names,
                             [&](const std::string& name) { return reached.contains(name); });
}

Summary SummarizeFile(const FileSet::File& file) {
  if (HoldsCompiledCodeOrScript(file.path)) {
    return Summarize("");
  }
  const Result<std::string> text = ReadFile(file.path);
  const auto now = Stat(file.path);
  return text && now && now->stamp == file.stamp ? Summarize(*text) : nullptr;
}

struct Header {
  Summary summary;
  // It defines `source_location` or `assert`, and asks for a caller's file at most to throw on the
  // host.
  bool is_standard = false;
};

bool IsStandardHeader(const std::string& path) {
  return Contains(path, "/cuda/std/") || path.ends_with("/usr/include/assert.h") ||
         (Contains(path, "/include/c++/") && NameOf(path) == "source_location");
}

// A library's headers paste so many tokens that together they seem to spell anything, so Kiln looks
// for the pieces of that name.
bool IsPieceOfBaseFile(const std::string& word) {
  return word.size() >= 4 && Contains(word, "_") && Contains(kNameOfMainFile, word);
}

// Whether a header's code that expands these words could learn the main file's name.
bool MayNameMainFile(const cxx::Vocabulary& vocabulary) {
  return std::ranges::any_of(vocabulary.words, [](const std::string& word) {
    return IsPieceOfBaseFile(word) || IsOneOf(word, kNamesOfCallersFile) ||
           word == "_CCCL_BUILTIN_FILE";
  });
}

bool DefinesNameOfMainFile(const cxx::MacroSummary& file) {
  return std::ranges::any_of(file.definitions,
                             [](auto& each) { return MayNameMainFile(each.second); });
}

// All the macros of a compile. Null if a header is unclear, or could see the main file's name.
std::shared_ptr<const cxx::MacroTable> ReadHeaders(const std::vector<Header>& headers,
                                                   const Summary& main,
                                                   const cxx::Vocabulary& flags) {
  const auto macros = std::make_shared<cxx::MacroTable>();
  macros->Add(main);
  bool has_suspect_macro = DefinesNameOfMainFile(*main);
  std::vector<const cxx::Vocabulary*> code = {&flags}, conditions = {&flags};
  for (const auto& [header, is_standard] : headers) {
    if (!header) return nullptr;
    macros->Add(header);
    if (is_standard) continue;
    // A condition cannot call a function, but it can ask __has_include(__BASE_FILE__).
    if (std::ranges::any_of(header->conditions.words, IsPieceOfBaseFile)) return nullptr;
    has_suspect_macro = has_suspect_macro || DefinesNameOfMainFile(*header);
    code.push_back(&header->code);
    conditions.push_back(&header->conditions);
  }
  if (std::ranges::any_of(code, [](auto* each) { return MayNameMainFile(*each); })) return nullptr;
  // Such a macro does no harm unless a header expands it.
  const Strings of_main_file = {std::string(kNameOfMainFile)};
  const Strings names = Split(Fmt("{} {}", kNameOfMainFile, kNamesOfCallersFile), " ");
  const bool is_expanded =
      has_suspect_macro && (Reaches(*macros, code, names, of_main_file) ||
                            Reaches(*macros, conditions, of_main_file, of_main_file));
  return is_expanded ? nullptr : macros;
}

void AddTo(Hasher& key, const cxx::Vocabulary& vocabulary) {
  key.Add(Encode(vocabulary.words, vocabulary.quoted, vocabulary.pasted));
}

}  // namespace

bool IsIndependentOfName(const Source& source, const Strings& flags, const Strings& files_read,
                         bool is_file_renamed) {
  // They are never destroyed, since other threads may compile while the process exits.
  static auto* const hashes = new FileHashes();
  static auto* const summaries = new Memo<Summary>(8192);
  static auto* const tables = new Memo<std::shared_ptr<const cxx::MacroTable>>(16);

  const std::optional<cxx::Vocabulary> of_flags = VocabularyOfFlags(flags);
  if (!of_flags) return false;
  if (source.format != Format::kCuda) return true;
  const Summary main = Summarize(source.bytes);
  if (!main) return false;

  Hasher key;
  AddTo(key, *of_flags);
  for (const auto& [name, body] : main->definitions) AddTo(key.Add(name), body);
  std::vector<Header> headers;
  const auto add_header = [&](const Digest& content, bool is_standard, const auto& summarize) {
    key.Add(content).Add(is_standard ? "standard" : "");
    headers.push_back({summaries->Get(content, summarize), is_standard});
  };
  for (const Source::Header& header : source.headers) {
    add_header(Hash(header.text), false, [&] { return Summarize(header.text); });
  }
  for (const std::string& path : files_read) {
    const std::optional<FileSet::File> file = hashes->Of(path);
    if (!file) return false;
    add_header(file->content, IsStandardHeader(path), [&] { return SummarizeFile(*file); });
  }
  const auto macros =
      tables->Get(key.digest(), [&] { return ReadHeaders(headers, main, *of_flags); });

  Strings names =
      Split(Fmt("{} {} {}", kNamesOfOwnFile, kNameOfMainFile, kNamesOfCallersFile), " ");
  // The symbol of what has internal linkage in a namespace holds the name, without its folder.
  const std::string file = NameOf(source.name);
  if (is_file_renamed || IsRandomName(file) || file.starts_with(kStableStem)) {
    names.emplace_back("namespace");
  }
  return macros && !Reaches(*macros, {&main->code, &main->conditions, &*of_flags}, names, names);
}

std::string AsPtxNumbers(std::string_view text) {
  Strings numbers;
  for (const unsigned char byte : text) numbers.push_back(std::to_string(byte));
  return Join(numbers, ", ");
}

}  // namespace kiln
