#include "kiln/backends/nvrtc/spread/group_store.h"

#include <set>

#include "kiln/support/wire.h"
#include "kiln/support/work_file.h"

namespace kiln::nvrtc {
namespace {

// The group's log, as it reads when the group starts at `first_line`.
std::string WithLinesMoved(const CompiledGroup& group, const std::string& name, size_t first_line) {
  const std::string start = name + "(";
  std::string log;
  for (const std::string_view line : Lines(group.log)) {
    const std::string_view rest = line.starts_with(start) ? line.substr(start.size()) : "";
    const size_t close = rest.find(')');
    const auto number = static_cast<uint64_t>(ParseInteger(rest.substr(0, close)).value_or(0));
    if (number > group.first_line && close != std::string_view::npos) {
      log += Fmt("{}{}{}", start, number - group.first_line + first_line, rest.substr(close));
    } else {
      log += line;
    }
  }
  return log;
}

}  // namespace

GroupStore::GroupStore(const Step& step, const Program& common, const Strings& headers)
    : source_name_(common.name) {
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
  if (compiled.first_line == group.first_line) return compiled;
  // A group that shares its first line with other text cannot tell its warnings from that text's.
  if (!group.text.starts_with('\n') && !group.text.starts_with("\r\n")) return std::nullopt;
  compiled.log = WithLinesMoved(compiled, source_name_, group.first_line);
  return compiled;
}

void GroupStore::Keep(const KernelGroups::Group& group, const CompiledGroup& compiled) const {
  if (!folder_.empty()) WriteWorkFile(PathOf(group), Encode(compiled));
}

}  // namespace kiln::nvrtc
