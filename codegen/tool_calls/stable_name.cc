#include "kiln/codegen/tool_calls/stable_name.h"

#include <algorithm>
#include <array>

#include "kiln/support/file.h"
#include "kiln/support/this_process.h"

namespace kiln {
namespace {

// Nobody can make it, so no header is ever found in it.
constexpr std::string_view kAbsentFolder = "/proc/kiln-temporary";

bool LeavesItsFolder(std::string_view text) { return Contains(text, "../"); }

// A compiler can fold the name into a number, as in sizeof(__FILE__), which leaves no trace of it.
bool AsksForItsName(std::string_view text) {
  return std::ranges::any_of(
      std::array{"__FILE", "__BASE_FILE__", "__builtin_FILE", "source_location"},
      [&](const char* word) { return Contains(text, word); });
}

}  // namespace

bool HoldsName(std::string_view image, std::string_view name) {
  Strings bytes;  // PTX spells a string as a list of numbers.
  for (const unsigned char byte : name) bytes.push_back(std::to_string(byte));
  return Contains(image, name) || Contains(image, Join(bytes, ", "));
}

std::string StableName(const Source& source, const Strings& flags, const Environment& environment) {
  std::string folder = FolderOf(source.name);
  std::string file = NameOf(source.name);
  if (!folder.starts_with('/')) return source.name;
  const std::string own_root = Variable(environment, "TMPDIR");
  const bool is_temporary = source.name.starts_with("/tmp/") || !Stat(folder) ||
                            (own_root.starts_with('/') && source.name.starts_with(own_root));
  if (!is_temporary || AsksForItsName(source.bytes) || std::ranges::any_of(flags, AsksForItsName) ||
      std::ranges::any_of(source.headers, AsksForItsName, &Source::Header::text)) {
    return source.name;
  }

  const bool may_include_from_above =
      LeavesItsFolder(source.bytes) ||
      std::ranges::any_of(flags,
                          [](const std::string& flag) {
                            return !flag.starts_with("-I") && LeavesItsFolder(flag);
                          }) ||
      std::ranges::any_of(source.headers, LeavesItsFolder, &Source::Header::text);
  const Strings beside = ListFolder(folder);
  const bool is_alone =
      beside.empty() || (beside == Strings{file} && !Contains(source.bytes, file));
  if (!Stat(folder) || (is_alone && !may_include_from_above)) folder = kAbsentFolder;
  // mkstemp's callers, Python's among them, start a random name so.
  if (file.starts_with("tmp")) file = "kiln-temporary" + file.substr(StemOf(file).size());
  return JoinPath(folder, file);
}

}  // namespace kiln
