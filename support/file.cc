#include "kiln/support/file.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/random.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <climits>
#include <cstdio>
#include <cstdlib>
#include <ctime>
#include <system_error>

namespace kiln {
namespace {

int64_t Nanoseconds(const timespec& time) { return (time.tv_sec * 1'000'000'000) + time.tv_nsec; }

Descriptor OpenForReading(const std::string& path) {
  return Descriptor(open(path.c_str(), O_RDONLY | O_CLOEXEC));
}

// Fills `buffer`, or as much of it as the file has left. Negative on failure.
ssize_t Fill(const Descriptor& file, char* buffer, size_t size) {
  size_t done = 0;
  while (done < size) {
    const ssize_t count = TEMP_FAILURE_RETRY(read(file.get(), buffer + done, size - done));
    if (count < 0) return count;
    if (count == 0) break;
    done += count;
  }
  return static_cast<ssize_t>(done);
}

Result<std::string> Read(const std::string& path, uint64_t limit, bool touch) {
  const Descriptor file = OpenForReading(path);
  struct stat status = {};
  if (!file || fstat(file.get(), &status) != 0) return SystemError("read", path);
  // Pipes and /proc report no size, so they are read until they end.
  const bool sized = S_ISREG(status.st_mode) && status.st_size > 0;
  std::string bytes;
  for (size_t chunk = sized ? status.st_size : 4096;; chunk = bytes.size()) {
    const size_t used = bytes.size();
    if ((sized ? chunk : used) > limit) break;
    bytes.resize(used + chunk);
    const ssize_t count = Fill(file, bytes.data() + used, chunk);
    if (count < 0) return SystemError("read", path);
    bytes.resize(used + count);
    if (bytes.size() > limit) break;
    if (!sized && static_cast<size_t>(count) == chunk) continue;
    if (touch) futimens(file.get(), nullptr);
    return bytes;
  }
  return Fail(ErrorCode::kLimit, "{} is larger than {}", path, ByteCount(limit));
}

}  // namespace

Error SystemError(std::string_view action, std::string_view path) {
  const int number = errno;
  return Fail(number == ENOENT ? ErrorCode::kNotFound : ErrorCode::kSystem, "cannot {} {}: {}",
              action, path, std::generic_category().message(number));
}

Descriptor::~Descriptor() {
  if (number_ >= 0) close(number_);
}

std::optional<FileStatus> Stat(const std::string& path) {
  struct stat s = {};
  if (stat(path.c_str(), &s) != 0) return std::nullopt;
  return FileStatus{
      .stamp = {s.st_dev, s.st_ino, static_cast<uint64_t>(s.st_size), Nanoseconds(s.st_mtim),
                Nanoseconds(s.st_ctim)},
      .is_file = S_ISREG(s.st_mode),
      .is_folder = S_ISDIR(s.st_mode),
      .is_mine = s.st_uid == geteuid(),
      .permissions = s.st_mode & 07777,
  };
}

bool IsFile(const std::string& path) {
  const auto status = Stat(path);
  return status && status->is_file;
}

bool IsFolder(const std::string& path) {
  const auto status = Stat(path);
  return status && status->is_folder;
}

int64_t WallClockNs() {
  timespec now = {};
  clock_gettime(CLOCK_REALTIME, &now);
  return Nanoseconds(now);
}

Result<std::string> ReadFile(const std::string& path, uint64_t limit) {
  return Read(path, limit, /*touch=*/false);
}

Result<std::string> ReadAndTouch(const std::string& path) {
  return Read(path, UINT64_MAX, /*touch=*/true);
}

Result<std::string> ReadPart(const std::string& path, uint64_t offset, size_t size) {
  const Descriptor file = OpenForReading(path);
  std::string bytes(size, '\0');
  const bool placed = file && lseek(file.get(), static_cast<off_t>(offset), SEEK_SET) >= 0;
  const ssize_t count = placed ? Fill(file, bytes.data(), size) : -1;
  if (count < 0) return SystemError("read", path);
  bytes.resize(count);
  return bytes;
}

Result<Digest> HashFile(const std::string& path) {
  const Descriptor file = OpenForReading(path);
  if (!file) return SystemError("read", path);
  // A block that stays in the processor's cache. Mapping the file would raise SIGBUS if it shrank.
  std::string block(size_t{64} << 10, '\0');
  Hasher hasher;
  while (true) {
    const ssize_t count = Fill(file, block.data(), block.size());
    if (count < 0) return SystemError("read", path);
    hasher.Add(std::string_view(block.data(), count));
    if (static_cast<size_t>(count) < block.size()) return hasher.digest();
  }
}

uint64_t FileSizeLimit() {
  rlimit limit = {};
  return getrlimit(RLIMIT_FSIZE, &limit) == 0 ? limit.rlim_cur : UINT64_MAX;
}

Status WriteFile(const std::string& path, std::string_view bytes, uint32_t permissions) {
  if (bytes.size() > FileSizeLimit()) {
    errno = EFBIG;
    return SystemError("write", path);
  }
  const Descriptor file(open(path.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, permissions));
  if (!file) return SystemError("write", path);
  return WriteAll(file.get(), bytes, path);
}

Status WriteAll(int descriptor, std::string_view bytes, std::string_view name) {
  while (!bytes.empty()) {
    const ssize_t count = TEMP_FAILURE_RETRY(write(descriptor, bytes.data(), bytes.size()));
    if (count < 0) return SystemError("write", name);
    bytes.remove_prefix(count);
  }
  return {};
}

Status PublishFile(const std::string& path, std::string_view bytes, uint32_t permissions) {
  const std::string temporary = TemporaryName(path);
  Status status = WriteFile(temporary, bytes, permissions);
  if (status) status = RenameFile(temporary, path);
  if (status) return status;
  RemoveFile(temporary);
  return Error{status.error().code, ReplaceAll(status.error().message, temporary, path)};
}

std::string TemporaryName(const std::string& path) {
  uint64_t random = 0;
  if (getrandom(&random, sizeof(random), GRND_NONBLOCK) < 0) random = WallClockNs() ^ gettid();
  return Fmt("{}.tmp{:016x}", path, random);
}

Status RenameFile(const std::string& from, const std::string& to) {
  if (rename(from.c_str(), to.c_str()) != 0) return SystemError("write", to);
  return {};
}

Status LinkFile(const std::string& target, const std::string& link) {
  if (symlink(target.c_str(), link.c_str()) != 0) return SystemError("write", link);
  return {};
}

void SetPermissions(const std::string& path, uint32_t permissions) {
  chmod(path.c_str(), permissions);
}

void Touch(const std::string& path) { utimensat(AT_FDCWD, path.c_str(), nullptr, 0); }

bool RemoveFile(const std::string& path) { return unlink(path.c_str()) == 0; }

Status MakeFolders(const std::string& path, uint32_t permissions) {
  const auto make = [&] { return mkdir(path.c_str(), permissions) == 0 || errno == EEXIST; };
  if (make()) return {};
  const std::string parent(FolderOf(path));
  if (errno == ENOENT && !parent.empty() && parent != path) {
    KILN_TRY(MakeFolders(parent, permissions));
    if (make()) return {};
  }
  return SystemError("make the folder", path);
}

Strings ListFolder(const std::string& path) {
  Strings names;
  DIR* folder = opendir(path.c_str());
  if (folder == nullptr) return names;
  while (const dirent* entry = readdir(folder)) {
    const std::string_view name = entry->d_name;
    if (name != "." && name != "..") names.emplace_back(name);
  }
  closedir(folder);
  std::sort(names.begin(), names.end());
  return names;
}

void RemoveTree(const std::string& path) {
  struct stat status = {};
  if (lstat(path.c_str(), &status) != 0) return;
  if (S_ISDIR(status.st_mode)) {
    for (const std::string& name : ListFolder(path)) RemoveTree(JoinPath(path, name));
  }
  std::ignore = remove(path.c_str());
}

std::string CurrentFolder() {
  std::array<char, PATH_MAX> buffer{};
  return getcwd(buffer.data(), buffer.size()) != nullptr ? buffer.data() : "";
}

Status ChangeFolder(const std::string& path) {
  if (chdir(path.c_str()) != 0) return SystemError("enter the folder", path);
  return {};
}

std::string RealPath(const std::string& path) {
  std::array<char, PATH_MAX> buffer{};
  return realpath(path.c_str(), buffer.data()) != nullptr ? buffer.data() : path;
}

std::string JoinPath(std::string_view folder, std::string_view name) {
  if (folder.empty() || name.starts_with('/')) return std::string(name);
  return std::string(folder).append(folder.ends_with('/') ? "" : "/").append(name);
}

std::string_view FolderOf(std::string_view path) {
  const size_t slash = path.rfind('/');
  return slash == std::string_view::npos ? "" : path.substr(0, std::max<size_t>(slash, 1));
}

std::string_view NameOf(std::string_view path) { return path.substr(path.rfind('/') + 1); }

std::string_view StemOf(std::string_view path) {
  const std::string_view name = NameOf(path);
  const size_t dot = name.rfind('.');
  return dot == 0 ? name : name.substr(0, dot);
}

}  // namespace kiln
