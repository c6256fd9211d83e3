// Files and folders. Each error names the path and the system's reason.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "kiln/support/hash.h"
#include "kiln/support/result.h"
#include "kiln/support/text.h"

namespace kiln {

// "cannot ACTION PATH: reason", from `errno`. Its code is kNotFound where the path is absent.
Error SystemError(std::string_view action, std::string_view path);

// Owns a file descriptor.
class Descriptor {
 public:
  Descriptor() = default;
  explicit Descriptor(int number) : number_(number) {}
  Descriptor(Descriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  ~Descriptor();

  int get() const { return number_; }
  explicit operator bool() const { return number_ >= 0; }

 private:
  int number_ = -1;
};

// Changes whenever the file does: no program can set `changed_ns` back.
struct FileStamp {
  uint64_t device = 0;
  uint64_t inode = 0;
  uint64_t size = 0;
  int64_t modified_ns = 0;
  int64_t changed_ns = 0;

  bool operator==(const FileStamp&) const = default;
  void Fields(auto& archive) { archive(device, inode, size, modified_ns, changed_ns); }
};

struct FileStatus {
  FileStamp stamp;
  bool is_file = false;
  bool is_folder = false;
  bool is_mine = false;
  uint32_t permissions = 0;
};

// Not valid on failure, and `errno` says why.
Descriptor OpenForReading(const std::string& path);

// Follows symbolic links.
std::optional<FileStatus> Stat(const std::string& path);
std::optional<FileStatus> Stat(int descriptor);
// Of a symbolic link itself, which is neither a file nor a folder.
std::optional<FileStatus> StatLink(const std::string& path);
bool IsFile(const std::string& path);
bool IsFolder(const std::string& path);
// On the clock that stamps files.
int64_t WallClockNs();

// Fails with kLimit, without reading it all, on a file that is longer than `limit`.
Result<std::string> ReadFile(const std::string& path, uint64_t limit = UINT64_MAX);
// Also marks the file as used just now, by its modification time.
Result<std::string> ReadAndTouch(const std::string& path);
// Up to `size` bytes from `offset`.
Result<std::string> ReadPart(const std::string& path, uint64_t offset, size_t size);
// By its first bytes. Such a file among those that a compile has read is a tool, and no header.
bool HoldsCompiledCodeOrScript(const std::string& path);
Result<Digest> HashFile(const std::string& path);
// What `HashFile` gives for a file with these bytes.
Digest HashAsFile(std::string_view bytes);
// Leaves the descriptor's position alone. `name` is for the error.
Result<Digest> HashFile(int descriptor, std::string_view name);

// The largest file that the process may write. Passing it would raise SIGXFSZ.
uint64_t FileSizeLimit();
// `name` is for the error.
Status WriteAll(int descriptor, std::string_view bytes, std::string_view name);
// Writes in place, so `path` may be a pipe or a device. The umask applies only to the default
// permissions.
Status WriteFile(const std::string& path, std::string_view bytes, uint32_t permissions = 0666);
// Readers see the old file or the whole new one. A killed writer leaves `TemporaryName(path)`.
Status PublishFile(const std::string& path, std::string_view bytes, uint32_t permissions = 0666);
// `path` + ".tmp" + a random suffix.
std::string TemporaryName(const std::string& path);
Status RenameFile(const std::string& from, const std::string& to);
void SetPermissions(const std::string& path, uint32_t permissions);
bool RemoveFile(const std::string& path);

// Makes `path` and its missing parents.
Status MakeFolders(const std::string& path, uint32_t permissions = 0777);
// Sorted names; none if the folder cannot be read.
Strings ListFolder(const std::string& path);
// Never follows a symbolic link.
void RemoveTree(const std::string& path);

std::string CurrentFolder();
Status ChangeFolder(const std::string& path);
// With links resolved, or `path` itself if it does not exist.
std::string RealPath(const std::string& path);

// These work on the text alone.
std::string JoinPath(std::string_view folder, std::string_view name);  // An absolute name wins.
std::string FolderOf(std::string_view path);                           // Empty for a bare name.
std::string NameOf(std::string_view path);
std::string StemOf(std::string_view path);

}  // namespace kiln
