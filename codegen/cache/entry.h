// One cached result, and the test of whether it still holds.
//
// One key may have several variants, which differ in their paths, or in the files or variables that
// they depend on. A store keeps the newest under the key itself, with a list of the older ones'
// ids.
#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "kiln/codegen/cache/store.h"
#include "kiln/codegen/job/job.h"

namespace kiln {

inline constexpr size_t kMostVariants = 16;

// A compile reads hundreds of the toolkit's headers, and the same ones as most others. So entries
// share one check of them, which holds for a second. The user's own headers are checked every time.
class ToolkitHeaders {
 public:
  explicit ToolkitHeaders(FileSet files) : files_(std::move(files)) {}
  std::optional<std::string> FirstChange(FileHashes& hashes) const;
  const FileSet& files() const { return files_; }

 private:
  FileSet files_;
  mutable std::atomic<int64_t> trusted_until_ns_ = 0;
};

struct Entry {
  Digest variant;
  Digest place;
  std::string placement;  // Encoded.
  Record record;
  FileSet own_files;
  VariableSet variables;
  std::shared_ptr<const ToolkitHeaders> toolkit_files;  // Null for none.
  size_t size = 0;                                      // In memory, roughly.

  // Nothing if a compile in this folder would read the same again.
  std::optional<std::string> FirstChangedFile(const std::string& folder, FileHashes& hashes) const;
};

// An entry as a store holds it: checksummed, and bound to its key.
struct StoredEntry {
  // Nothing for damaged bytes. The body points into `bytes`.
  static std::optional<StoredEntry> Parse(std::string_view bytes);
  std::string Serialize() const;
  // Makes it the newest variant of its key in the store.
  Status PutInto(Store& store, Store::TimePoint deadline) const;

  Digest key;
  Digest variant;
  std::vector<Digest> older;  // The newest first.
  std::string_view body;
};

// Equal for equal contents, on any machine.
Digest VariantOf(const Dependencies& dependencies, const Digest& place);
// Where a store keeps one of a key's older variants.
Digest KeyOfVariant(const Digest& key, const Digest& variant);
std::string EncodeBody(const Facts& facts, const Digest& place, const Placement& placement);

// Thread-safe.
class EntryDecoder {
 public:
  // Null for a body that is damaged.
  std::shared_ptr<const Entry> Decode(const StoredEntry& stored);

 private:
  std::mutex mutex_;
  std::unordered_map<Digest, std::shared_ptr<const ToolkitHeaders>, Digest::Bucket> toolkit_sets_;
};

}  // namespace kiln
