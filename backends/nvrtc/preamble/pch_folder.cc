#include "kiln/backends/nvrtc/preamble/pch_folder.h"

#include "kiln/support/work_file.h"

namespace kiln::nvrtc {
namespace {

constexpr int64_t kHourNs = 3'600'000'000'000;

bool IsRecent(const std::string& path) {
  const auto status = Stat(path);
  return status && status->stamp.modified_ns + kHourNs > WallClockNs();
}

}  // namespace

std::string PchFolder::Name(const Digest& key, std::string_view suffix) const {
  return Fmt("{}/{}.{}", path_, key.Hex(), suffix);
}

std::string PchFolder::FileOf(const Digest& key, const PchIndex& index) const {
  // With the checksum in its name, a file cannot be swapped between its check and its use.
  return Name(key, index.checksum.Hex() + ".pch");
}

std::string PchFolder::ScratchFile(const Digest& key) const {
  return TemporaryName(Name(key, "new"));
}

std::optional<PchIndex> PchFolder::ReadIndex(const Digest& key) const {
  PchIndex index;
  if (!ReadWorkFile(Name(key, "index"), index)) return std::nullopt;
  RemoveFile(Name(key, "unused"));
  return index;
}

void PchFolder::Publish(const Digest& key, const std::string& scratch, PchIndex index) const {
  const Result<Digest> checksum = HashFile(scratch);
  if (!checksum) return;
  index.checksum = *checksum;
  const uint32_t permissions = WorkFilePermissions(path_);
  SetPermissions(scratch, permissions);
  if (!RenameFile(scratch, FileOf(key, index))) return;
  std::ignore = WriteFile(Name(key, "unused"), "", permissions);
  std::ignore = PublishFile(Name(key, "index"), Seal(Encode(index)), permissions);
}

void PchFolder::Discard(const Digest& key) const {
  for (const std::string& name : ListFolder(path_)) {
    if (name.starts_with(key.Hex()) && !name.ends_with(".lost") && !name.ends_with(".pinned"))
      RemoveFile(JoinPath(path_, name));
  }
}

Result<std::optional<FileLock>> PchFolder::TryLock(const Digest& key) const {
  KILN_TRY(MakeFolders(path_, 0700));
  return FileLock::Try(path_ + "/locks", key.low);
}

void PchFolder::MarkMaking(const Digest& key) const {
  std::ignore = WriteFile(Name(key, "making"), "", WorkFilePermissions(path_));
}

std::chrono::nanoseconds PchFolder::MakingFor(const Digest& key) const {
  const auto mark = Stat(Name(key, "making"));
  return std::chrono::nanoseconds(mark ? WallClockNs() - mark->stamp.modified_ns : 0);
}

void PchFolder::MarkBad(const Digest& key, std::string_view why) const {
  std::ignore = PublishFile(Name(key, "bad"), why, WorkFilePermissions(path_));
}

// The cause may pass, as a full disk does.
std::string PchFolder::WhyBad(const Digest& key) const {
  const Result<std::string> why = IsRecent(Name(key, "bad")) ? ReadFile(Name(key, "bad")) : Error();
  return why ? *why : "";
}

void PchFolder::PinMacros(const Digest& key, const Strings& names) const {
  WriteWorkFile(Name(key, "pinned"), Encode(names));
}

Strings PchFolder::PinnedMacros(const Digest& key) const {
  Strings names;
  return ReadWorkFile(Name(key, "pinned"), names) ? names : Strings();
}

int64_t PchFolder::TimeLost(const Digest& key) const {
  const Result<std::string> text = ReadFile(Name(key, "lost"));
  return text ? ParseInteger(*text).value_or(0) : 0;
}

void PchFolder::AddTimeLost(const Digest& key, int64_t milliseconds) const {
  // Two workers may lose each other's update, which only delays a file.
  if (!MakeFolders(path_, 0700)) return;
  const std::string total = std::to_string(TimeLost(key) + milliseconds);
  std::ignore = PublishFile(Name(key, "lost"), total, WorkFilePermissions(path_));
}

int PchFolder::CountWasted() const {
  int count = 0;
  for (const std::string& name : ListFolder(path_)) {
    if (name.ends_with(".unused") && IsRecent(JoinPath(path_, name))) ++count;
  }
  return count;
}

}  // namespace kiln::nvrtc
