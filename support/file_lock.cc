#include "kiln/support/file_lock.h"

#include <fcntl.h>

#include <cerrno>

namespace kiln {

Result<std::optional<FileLock>> FileLock::Try(const std::string& path, uint64_t slot) {
  Descriptor file(open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0666));
  if (!file) return SystemError("write", path);
  struct flock range = {};
  range.l_type = F_WRLCK;
  range.l_start = static_cast<off_t>(slot & (UINT64_MAX >> 2));
  range.l_len = 1;
  if (fcntl(file.get(), F_OFD_SETLK, &range) == 0) return std::optional(FileLock(std::move(file)));
  if (errno == EAGAIN || errno == EACCES) return std::optional<FileLock>();
  return SystemError("lock", path);
}

FileLock::~FileLock() {
  // Closing is not enough: a forked child may hold a copy of the descriptor.
  struct flock all = {};
  all.l_type = F_UNLCK;
  if (file_) fcntl(file_.get(), F_OFD_SETLK, &all);
}

}  // namespace kiln
