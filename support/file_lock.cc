#include "kiln/support/file_lock.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <cerrno>

#include "kiln/support/this_process.h"

namespace kiln {
namespace {

// The kernel does not say who holds a lock of this kind, but it does say how long its range is. So
// each slot has room for the largest process id, and a holder locks as many bytes as its own.
struct flock RangeOf(uint64_t slot) {
  constexpr int kProcessIdBits = 22;
  struct flock range = {};
  range.l_type = F_WRLCK;
  range.l_start = static_cast<off_t>((slot << kProcessIdBits) & (UINT64_MAX >> 2));
  range.l_len = ProcessId();
  return range;
}

}  // namespace

Result<std::optional<FileLock>> FileLock::Try(const std::string& path, uint64_t slot) {
  Descriptor file(open(path.c_str(), O_RDWR | O_CLOEXEC | O_NOFOLLOW));
  if (!file && errno == ENOENT) {
    // Whoever may write to the folder may take a lock, whatever the umask.
    const uint32_t permissions = Stat(FolderOf(path)).value_or(FileStatus()).permissions & 0666;
    file = Descriptor(open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600));
    if (file) fchmod(file.get(), permissions | 0600);
  }
  if (!file) return SystemError("write", path);
  struct flock range = RangeOf(slot);
  if (fcntl(file.get(), F_OFD_SETLK, &range) == 0) return std::optional(FileLock(std::move(file)));
  if (errno == EAGAIN || errno == EACCES) return std::optional<FileLock>();
  return SystemError("lock", path);
}

bool FileLock::HolderIsStopped(const std::string& path, uint64_t slot) {
  const Descriptor file = OpenForReading(path);
  struct flock range = RangeOf(slot);
  return fcntl(file.get(), F_OFD_GETLK, &range) == 0 && range.l_type != F_UNLCK &&
         IsStopped(static_cast<int>(range.l_len));
}

FileLock::~FileLock() {
  // Closing is not enough: a forked child may hold a copy of the descriptor.
  struct flock all = {};
  all.l_type = F_UNLCK;
  if (file_) fcntl(file_.get(), F_OFD_SETLK, &all);
}

}  // namespace kiln
