#include "kiln/codegen/tool_calls/stable_name.h"

#include <algorithm>

#include "kiln/codegen/paths/name_independence.h"
#include "kiln/codegen/paths/path_map.h"
#include "kiln/support/file.h"
#include "kiln/support/this_process.h"

namespace kiln {
namespace {

// Nobody can make it, so no header is ever found in it.
constexpr std::string_view kAbsentFolder = "/proc/kiln-temporary";

bool LeavesItsFolder(std::string_view text) { return Contains(text, "../"); }

}  // namespace

bool HoldsName(std::string_view image, std::string_view name) {
  const bool is_in_symbol =
      NameOf(name).starts_with(kStableStem) && Contains(image, ReplaceAll(kStableStem, "-", "_"));
  return is_in_symbol || Contains(image, name) || Contains(image, AsPtxNumbers(name));
}

std::string StableName(const Source& source, const Strings& flags, const Environment& environment) {
  std::string folder = FolderOf(source.name);
  std::string file = NameOf(source.name);
  if (!folder.starts_with('/')) return source.name;
  const std::string own_root = Variable(environment, "TMPDIR");
  const bool is_temporary = source.name.starts_with("/tmp/") || !Stat(folder) ||
                            (own_root.starts_with('/') && source.name.starts_with(own_root));
  // The proof would fail for such a source, and only after a wasted compile.
  if (!is_temporary || Contains(source.bytes, "__FILE")) return source.name;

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
  if (IsRandomName(file)) file = Fmt("{}{}", kStableStem, file.substr(StemOf(file).size()));
  return JoinPath(folder, file);
}

}  // namespace kiln
