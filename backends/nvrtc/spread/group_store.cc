#include "kiln/backends/nvrtc/spread/group_store.h"

#include <set>

#include "kiln/support/wire.h"
#include "kiln/support/work_file.h"

namespace kiln::nvrtc {

GroupStore::GroupStore(const Step& step, const Program& common, const Strings& headers) {
  if (step.raw().work_dir == nullptr || step.raw().work_dir_lasts == 0) return;
  common_.Add(step.raw().fingerprint).Add(common.name).Add(common.source);
  for (const std::string& flag : common.flags) common_.Add(flag);
  for (const auto& [name, text] : common.headers) common_.Add(name).Add(text);
  for (const std::string& path : std::set(headers.begin(), headers.end())) {
    const Result<Digest> content = HashFile(path);
    if (!content) return;
    common_.Add(path).Add(*content);
  }
  folder_ = step.raw().work_dir;
}

std::string GroupStore::PathOf(const KernelGroups::Group& group) const {
  return Fmt("{}/{}.group", folder_, Hasher(common_).Add(group.text).digest().Hex());
}

std::optional<CompiledGroup> GroupStore::Find(const KernelGroups::Group& group) const {
  CompiledGroup compiled;
  if (folder_.empty() || !ReadWorkFile(PathOf(group), compiled)) return std::nullopt;
  if (!compiled.log.empty() && compiled.first_line != group.first_line) return std::nullopt;
  return compiled;
}

void GroupStore::Keep(const KernelGroups::Group& group, const CompiledGroup& compiled) const {
  if (!folder_.empty()) WriteWorkFile(PathOf(group), Encode(compiled));
}

}  // namespace kiln::nvrtc
