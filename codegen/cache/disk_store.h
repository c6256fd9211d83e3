// The cache's folder, which any number of processes share.
//
//   v1/entries/KEY.entry   one result each, published by rename
//   v1/history/KEY.history how a source was compiled lately
//   v1/work/KEY.*          files of the backends, such as precompiled preambles
//   v1/size                an upper bound on the bytes in entries/ and history/
//   v1/locks               byte-range locks
#pragma once

#include <atomic>
#include <mutex>
#include <string>

#include "kiln/codegen/cache/store.h"
#include "kiln/support/file.h"

namespace kiln {

struct DiskUsage {
  uint64_t entries = 0;
  uint64_t entry_bytes = 0;
  uint64_t work_bytes = 0;
};

class DiskStore final : public Store {
 public:
  enum class Use : uint8_t {
    kPrivate,   // The user did not choose the folder, so it is used only if it is theirs alone.
    kShared,    // Whoever may read or write the folder may do so with all that is in it.
    kReadOnly,  // Nothing in it changes, not even a file's time.
  };

  DiskStore(std::string folder, uint64_t capacity, Use use);

  std::string Name() const override { return folder_; }
  Result<std::optional<std::string>> Get(const StoreKey& key, TimePoint deadline) override;
  Status Put(const StoreKey& key, std::string_view bytes, TimePoint deadline) override;
  Result<Lock> TryLock(const Digest& key, TimePoint deadline) override;

  // Empty if the folder cannot be used, or is too small for precompiled preambles.
  std::string WorkDir();
  // Evicts if the backends' files have taken the folder over its cap.
  void CountWorkFiles() { Grow(0); }

  uint64_t capacity() const { return capacity_; }
  DiskUsage Usage() const;
  // The paths of all entries and histories.
  Strings ListFiles() const;
  // Evicts until at most `bytes` are left: first the backends' large files, and within each kind
  // the least recently used.
  Status Prune(uint64_t bytes);

 private:
  Status CheckOwner();
  // Makes the folders, and returns the permissions for new files.
  Result<uint32_t> Prepare();
  void Grow(uint64_t bytes);
  uint64_t WorkBytes();
  std::string PathOf(const StoreKey& key) const;

  const std::string folder_;
  const std::string root_;
  const uint64_t capacity_;
  const Use use_;
  std::atomic<bool> owner_is_checked_;

  std::mutex work_mutex_;
  std::optional<FileStamp> work_stamp_;  // Of the work folder, when it held `work_bytes_`.
  uint64_t work_bytes_ = 0;
};

}  // namespace kiln
