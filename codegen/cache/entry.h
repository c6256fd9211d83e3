// One cached result, and the test of whether it still holds.
#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <unordered_map>

#include "kiln/codegen/routing/job.h"

namespace kiln {

// A compile reads hundreds of the toolkit's headers, and the same ones as most others. So entries
// share one check of them, which holds for a second. The user's own headers are checked every time.
class ToolkitHeaders {
 public:
  explicit ToolkitHeaders(FileSet files) : files_(std::move(files)) {}
  bool IsCurrent() const;

 private:
  FileSet files_;
  mutable std::atomic<int64_t> trusted_until_ns_ = 0;
};

struct Entry {
  Outcome outcome;
  FileSet own_files;
  std::shared_ptr<const ToolkitHeaders> toolkit_files;  // Null for none.
  size_t size = 0;                                      // When stored.

  bool IsCurrent() const {
    return own_files.IsCurrent() && (toolkit_files == nullptr || toolkit_files->IsCurrent());
  }
};

// Checksummed, and bound to its key.
std::string EncodeEntry(const Digest& key, const JobResult& result);

// Thread-safe.
class EntryDecoder {
 public:
  // Null for bytes that are damaged, or are another key's.
  std::shared_ptr<const Entry> Decode(const Digest& key, std::string_view bytes);

 private:
  std::mutex mutex_;
  std::unordered_map<Digest, std::shared_ptr<const ToolkitHeaders>, Digest::Bucket> toolkit_sets_;
};

}  // namespace kiln
