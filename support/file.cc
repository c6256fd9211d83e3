#include "kiln/support/file.h"

#include <fcntl.h>
#include <sys/random.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <ctime>
#include <filesystem>
#include <system_error>

namespace kiln {
namespace {

namespace fs = std::filesystem;

int64_t Nanoseconds(const timespec& time) { return (time.tv_sec * 1'000'000'000) + time.tv_nsec; }

FileStatus StatusOf(const struct stat& s) {
  return {
      .stamp = {s.st_dev, s.st_ino, static_cast<uint64_t>(s.st_size), Nanoseconds(s.st_mtim),
                Nanoseconds(s.st_ctim)},
      .is_file = S_ISREG(s.st_mode),
      .is_folder = S_ISDIR(s.st_mode),
      .is_mine = s.st_uid == geteuid(),
      .permissions = s.st_mode & 07777,
  };
}

Status Check(const std::error_code& code, std::string_view action, std::string_view path) {
  errno = code.value();
  return code ? SystemError(action, path) : Status();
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

Descriptor OpenForReading(const std::string& path) {
  return Descriptor(open(path.c_str(), O_RDONLY | O_CLOEXEC));
}

std::optional<FileStatus> Stat(const std::string& path) {
  struct stat s = {};
  return stat(path.c_str(), &s) == 0 ? std::optional(StatusOf(s)) : std::nullopt;
}

std::optional<FileStatus> Stat(int descriptor) {
  struct stat s = {};
  return fstat(descriptor, &s) == 0 ? std::optional(StatusOf(s)) : std::nullopt;
}

std::optional<FileStatus> StatLink(const std::string& path) {
  struct stat s = {};
  return lstat(path.c_str(), &s) == 0 ? std::optional(StatusOf(s)) : std::nullopt;
}

bool IsFile(const std::string& path) {
  std::error_code code;
  return fs::is_regular_file(path, code);
}

bool IsFolder(const std::string& path) {
  std::error_code code;
  return fs::is_directory(path, code);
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

bool HoldsCompiledCodeOrScript(const std::string& path) {
  const Result<std::string> start = ReadPart(path, 0, 4);
  return start && (*start == "\177ELF" || *start == "BC\xC0\xDE" || start->starts_with("#!"));
}

Result<Digest> HashFile(const std::string& path) {
  const Descriptor file = OpenForReading(path);
  return file ? HashFile(file.get(), path) : SystemError("read", path);
}

// A block that stays in the processor's cache. Mapping a file would raise SIGBUS if it shrank.
constexpr size_t kHashedBlockSize = size_t{64} << 10;

Digest HashAsFile(std::string_view bytes) {
  Hasher hasher;
  for (size_t at = 0; at < bytes.size(); at += kHashedBlockSize)
    hasher.Add(bytes.substr(at, kHashedBlockSize));
  return hasher.digest();
}

Result<Digest> HashFile(int descriptor, std::string_view name) {
  std::string block(kHashedBlockSize, '\0');
  Hasher hasher;
  for (off_t offset = 0;;) {
    const ssize_t count = TEMP_FAILURE_RETRY(pread(descriptor, block.data(), block.size(), offset));
    if (count < 0) return SystemError("read", name);
    if (count == 0) return hasher.digest();
    hasher.Add(std::string_view(block.data(), count));
    offset += count;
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
  const int file = open(path.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, permissions);
  if (file < 0) return SystemError("write", path);
  if (permissions != 0666) fchmod(file, permissions);
  Status status = WriteAll(file, bytes, path);
  // A network file system may report a failed write only now.
  return close(file) != 0 && status ? SystemError("write", path) : status;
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
  if (getrandom(&random, sizeof(random), GRND_NONBLOCK) < 0) random = WallClockNs() ^ getpid();
  return Fmt("{}.tmp{:016x}", path, random);
}

Status RenameFile(const std::string& from, const std::string& to) {
  std::error_code code;
  fs::rename(from, to, code);
  return Check(code, "write", to);
}

void SetPermissions(const std::string& path, uint32_t permissions) {
  std::error_code code;
  fs::permissions(path, static_cast<fs::perms>(permissions), code);
}

bool RemoveFile(const std::string& path) { return unlink(path.c_str()) == 0; }

// std::filesystem cannot create a folder with given permissions, only change them afterwards.
Status MakeFolders(const std::string& path, uint32_t permissions) {
  const auto make = [&] { return mkdir(path.c_str(), permissions) == 0 || errno == EEXIST; };
  if (make()) return {};
  const std::string parent = FolderOf(path);
  if (errno == ENOENT && !parent.empty() && parent != path) {
    KILN_TRY(MakeFolders(parent, permissions));
    if (make()) return {};
  }
  return SystemError("make the folder", path);
}

Strings ListFolder(const std::string& path) {
  Strings names;
  std::error_code code;
  for (fs::directory_iterator at(path, code); at != fs::directory_iterator(); at.increment(code)) {
    names.push_back(at->path().filename());
  }
  std::ranges::sort(names);
  return names;
}

void RemoveTree(const std::string& path) {
  std::error_code code;
  fs::remove_all(path, code);
}

std::string CurrentFolder() {
  std::error_code code;
  return fs::current_path(code);
}

Status ChangeFolder(const std::string& path) {
  std::error_code code;
  fs::current_path(path, code);
  return Check(code, "enter the folder", path);
}

std::string RealPath(const std::string& path) {
  std::error_code code;
  const fs::path real = fs::canonical(path, code);
  return code ? path : real.string();
}

std::string JoinPath(std::string_view folder, std::string_view name) {
  return fs::path(folder) / name;
}

std::string FolderOf(std::string_view path) { return fs::path(path).parent_path(); }

std::string NameOf(std::string_view path) { return fs::path(path).filename(); }

std::string StemOf(std::string_view path) { return fs::path(path).stem(); }

}  // namespace kiln
