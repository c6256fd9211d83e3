#include "kiln/codegen/cache/disk_store.h"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <map>
#include <thread>

#include "kiln/support/file_lock.h"
#include "kiln/support/work_file.h"

namespace kiln {
namespace {

constexpr size_t kKeyDigits = 32;
constexpr uint64_t kSizeSlot = 0;
constexpr uint64_t kLeastForWorkFiles = uint64_t{128} << 20;
constexpr uint64_t kLargeWorkFile = 1 << 20;
constexpr int64_t kHourNs = 3'600'000'000'000;

// Files that go together.
struct Group {
  Strings paths;
  uint64_t bytes = 0;
  int64_t used_ns = 0;
  bool is_entry = false;
};

// Touches only files with names of Kiln's. With `sweep`, removes what dead writers left.
void Scan(const std::string& folder, bool holds_entries, bool sweep, std::vector<Group>& groups) {
  const int64_t now = WallClockNs();
  std::map<std::string, Group> by_key;
  for (const std::string& name : ListFolder(folder)) {
    if (name.find_first_not_of("0123456789abcdef") != kKeyDigits) continue;
    const std::string path = JoinPath(folder, name);
    const auto status = Stat(path);
    if (!status) continue;
    const bool is_left_over = Contains(name, ".tmp") || (!holds_entries && status->stamp.size < 32);
    if (sweep && is_left_over && status->stamp.modified_ns + kHourNs < now && RemoveFile(path))
      continue;
    Group& group = by_key[name.substr(0, kKeyDigits)];
    group.paths.push_back(path);
    group.bytes += status->stamp.size;
    group.used_ns = std::max(group.used_ns, status->stamp.modified_ns);
    group.is_entry = holds_entries;
  }
  for (auto& [key, group] : by_key) groups.push_back(std::move(group));
}

uint64_t TotalOf(const std::vector<Group>& groups) {
  uint64_t total = 0;
  for (const Group& group : groups) total += group.bytes;
  return total;
}

// Whatever the umask and the user's own group, a group's folder gets its parent's group, and passes
// that on to its files.
void ShareFolder(const std::string& path, uint32_t permissions) {
  struct stat parent = {};
  const bool is_for_group = (permissions & 020) != 0 &&
                            stat(FolderOf(path).c_str(), &parent) == 0 &&
                            chown(path.c_str(), static_cast<uid_t>(-1), parent.st_gid) == 0;
  SetPermissions(path, permissions | (is_for_group ? S_ISGID : 0));
}

// Gives up after a while: a stopped holder must not stop everyone.
std::optional<FileLock> LockSize(const std::string& root) {
  for (int attempt = 0; attempt < 500; ++attempt) {
    auto lock = FileLock::Try(root + "/locks", kSizeSlot);
    if (!lock) break;
    if (lock->has_value()) return std::move(*lock);
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  return std::nullopt;
}

// Returns the bytes of entries that are left.
Result<uint64_t> Evict(const std::string& root, uint64_t above, uint64_t down_to) {
  std::vector<Group> groups;
  Scan(root + "/entries", true, true, groups);
  Scan(root + "/history", true, true, groups);
  Scan(root + "/work", false, true, groups);
  // A preamble takes a second to make again, and has the size of thousands of results.
  std::ranges::sort(groups, {}, [](const Group& group) {
    return std::pair(group.is_entry || group.bytes < kLargeWorkFile, group.used_ns);
  });
  uint64_t total = TotalOf(groups);
  const uint64_t goal = total > above ? down_to : above;
  uint64_t entry_bytes = 0;
  for (const Group& group : groups) {
    if (total <= goal && goal > 0) {
      entry_bytes += group.is_entry ? group.bytes : 0;
      continue;
    }
    for (const std::string& path : group.paths) {
      if (RemoveFile(path)) continue;
      const Error error = SystemError("remove", path);
      if (error.code != ErrorCode::kNotFound) return error;
    }
    total -= group.bytes;
  }
  return entry_bytes;
}

}  // namespace

DiskStore::DiskStore(std::string folder, uint64_t capacity, Use use)
    : folder_(std::move(folder)),
      root_(JoinPath(folder_, "v1")),
      capacity_(capacity),
      use_(use),
      owner_is_checked_(use != Use::kPrivate) {}

std::string DiskStore::PathOf(const StoreKey& key) const {
  return root_ + (key.is_history ? "/history/" : "/entries/") + key.FileName();
}

Status DiskStore::CheckOwner() {
  if (owner_is_checked_) return {};
  KILN_TRY(MakeFolders(folder_, 0700));
  const auto status = Stat(folder_);
  if (status && (!status->is_mine || (status->permissions & 022) != 0)) {
    return Error{ErrorCode::kSystem,
                 "other users can write to it; name it in cache_dir to share it"};
  }
  owner_is_checked_ = true;
  return {};
}

Result<uint32_t> DiskStore::Prepare() {
  KILN_TRY(CheckOwner());
  if (const auto status = Stat(root_ + "/history")) return status->permissions & 0666;
  KILN_TRY(MakeFolders(folder_, use_ == Use::kPrivate ? 0700 : 0775));
  // A folder that anyone can write to, such as /tmp, was not made for sharing code.
  const uint32_t given = Stat(folder_).value_or(FileStatus()).permissions;
  const uint32_t permissions =
      (given & 002) != 0 || use_ == Use::kPrivate ? 0700 : (given & 0775) | 0700;
  for (const char* name : {"", "/work", "/entries", "/history"}) {
    const std::string path = root_ + name;
    if (IsFolder(path)) continue;
    KILN_TRY(MakeFolders(path, 0700));
    ShareFolder(path, permissions);
  }
  return permissions & 0666;
}

Result<std::optional<std::string>> DiskStore::Get(const StoreKey& key, TimePoint /*deadline*/) {
  KILN_TRY(CheckOwner());
  Result<std::string> bytes =
      use_ == Use::kReadOnly ? ReadFile(PathOf(key)) : ReadAndTouch(PathOf(key));
  if (bytes) return std::optional(std::move(*bytes));
  if (bytes.error().code == ErrorCode::kNotFound) return std::optional<std::string>();
  return bytes.error();
}

Status DiskStore::Put(const StoreKey& key, std::string_view bytes, TimePoint /*deadline*/) {
  if (bytes.size() > capacity_) return Invalid("a result is larger than cache_size");
  KILN_TRY(const uint32_t permissions, Prepare());
  Status status = PublishFile(PathOf(key), bytes, permissions);
  // Its file vanishes when someone clears the cache at this moment, which is no trouble.
  if (!status && status.error().code != ErrorCode::kNotFound) return status;
  Grow(bytes.size());
  return {};
}

Result<Store::Lock> DiskStore::TryLock(const Digest& key, TimePoint /*deadline*/) {
  KILN_TRY(Prepare());
  const std::string path = root_ + "/locks";
  KILN_TRY(std::optional<FileLock> lock, FileLock::Try(path, key.low | 1));
  // A stopped process may never go on, and compiling the same thing twice does no harm.
  if (!lock && !FileLock::HolderIsStopped(path, key.low | 1)) return Lock();
  return Lock(std::make_shared<std::optional<FileLock>>(std::move(lock)));
}

std::string DiskStore::WorkDir() {
  return capacity_ >= kLeastForWorkFiles && Prepare() ? root_ + "/work" : "";
}

uint64_t DiskStore::WorkBytes() {
  // Work files are never changed in place, so the total holds as long as the folder's stamp does.
  constexpr int64_t kClockTickNs = 20'000'000;
  const FileStamp stamp = Stat(root_ + "/work").value_or(FileStatus()).stamp;
  const std::scoped_lock lock(work_mutex_);
  if (stamp == work_stamp_) return work_bytes_;
  work_stamp_ =
      stamp.changed_ns + kClockTickNs < WallClockNs() ? std::optional(stamp) : std::nullopt;
  std::vector<Group> work;
  Scan(root_ + "/work", false, true, work);
  return work_bytes_ = TotalOf(work);
}

void DiskStore::Grow(uint64_t bytes) {
  const std::optional<FileLock> lock = LockSize(root_);
  const Result<std::string> text = ReadFile(root_ + "/size");
  const int64_t before = text && lock ? ParseInteger(*text).value_or(-1) : -1;
  Result<uint64_t> now = before + bytes;
  // Going a tenth under the cap spares the next writers a scan.
  if (before < 0 || *now + WorkBytes() > capacity_)
    now = Evict(root_, capacity_, capacity_ / 10 * 9);
  if (now && static_cast<int64_t>(*now) != before) {
    std::ignore = WriteFile(root_ + "/size", std::to_string(*now), WorkFilePermissions(root_));
  }
}

DiskUsage DiskStore::Usage() const {
  std::vector<Group> entries, work;
  Scan(root_ + "/entries", true, false, entries);
  Scan(root_ + "/work", false, false, work);
  const size_t count = entries.size();
  Scan(root_ + "/history", true, false, entries);
  return {count, TotalOf(entries), TotalOf(work)};
}

Strings DiskStore::ListFiles() const {
  Strings paths;
  for (const std::string& folder : {root_ + "/entries", root_ + "/history"}) {
    for (const std::string& name : ListFolder(folder)) {
      if (name.ends_with(".entry") || name.ends_with(".history"))
        paths.push_back(JoinPath(folder, name));
    }
  }
  return paths;
}

Status DiskStore::Prune(uint64_t bytes) {
  const std::optional<FileLock> lock = LockSize(root_);
  RemoveFile(root_ + "/size");
  KILN_TRY(Evict(root_, bytes, bytes));
  for (const std::string& name : bytes == 0 ? ListFolder(root_ + "/work") : Strings()) {
    if (IsFolder(JoinPath(root_ + "/work", name))) RemoveTree(JoinPath(root_ + "/work", name));
  }
  return {};
}

}  // namespace kiln
