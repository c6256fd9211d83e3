#include "kiln/codegen/cache/entry.h"

#include <chrono>

#include "kiln/codegen/job/encoding.h"
#include "kiln/support/compression.h"
#include "kiln/support/wire.h"

namespace kiln {
namespace {

constexpr int64_t kTrustNs = 1'000'000'000;
constexpr size_t kMostToolkitSets = 128;
// A smaller record would save little of the disk, and would take longer to unpack than to read.
constexpr size_t kLeastCompressedRecord = 32 << 10;

}  // namespace

std::optional<std::string> ToolkitHeaders::FirstChange(FileHashes& hashes) const {
  const int64_t now =
      std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count();
  if (now < trusted_until_ns_) return std::nullopt;
  std::optional<std::string> change = files_.FirstChange("/", hashes);
  if (!change) trusted_until_ns_ = now + kTrustNs;
  return change;
}

std::optional<std::string> Entry::FirstChangedFile(const std::string& folder,
                                                   FileHashes& hashes) const {
  std::optional<std::string> change = own_files.FirstChange(folder, hashes);
  return change || toolkit_files == nullptr ? change : toolkit_files->FirstChange(hashes);
}

std::optional<StoredEntry> StoredEntry::Parse(std::string_view bytes) {
  const std::optional<std::string_view> sealed = Unseal(bytes);
  StoredEntry stored;
  if (!sealed || !Decode(*sealed, stored.key, stored.variant, stored.older, stored.body) ||
      stored.older.size() >= kMostVariants) {
    return std::nullopt;
  }
  return stored;
}

std::string StoredEntry::Serialize() const { return Seal(Encode(key, variant, older, body)); }

Status StoredEntry::PutInto(Store& store, Store::TimePoint deadline) const {
  const auto bytes = store.Get(key, deadline);
  std::optional<StoredEntry> newest = bytes && *bytes ? Parse(**bytes) : std::nullopt;
  if (newest && newest->key != key) newest.reset();
  StoredEntry entry = {key, variant, newest ? newest->older : std::vector<Digest>(), body};
  if (newest && newest->variant != variant &&
      store.Put(KeyOfVariant(key, newest->variant), **bytes, deadline)) {
    entry.older.insert(entry.older.begin(), newest->variant);
  }
  std::erase(entry.older, variant);
  entry.older.resize(std::min(entry.older.size(), kMostVariants - 1));
  return store.Put(key, entry.Serialize(), deadline);
}

Digest VariantOf(const Dependencies& dependencies, const Digest& place) {
  Hasher hasher;
  hasher.Add(place);
  for (const FileSet* set : {&dependencies.own_files, &dependencies.toolkit_files}) {
    for (const FileSet::File& file : set->files) hasher.Add(file.path).Add(file.content);
    hasher.Add(Encode(set->absent, set->folders));
  }
  return hasher.Add(Encode(dependencies.variables)).digest();
}

Digest KeyOfVariant(const Digest& key, const Digest& variant) {
  return Hasher().Add(key).Add(variant).digest();
}

// The toolkit's list is unpacked once for all the entries that share it.
std::string EncodeBody(const Facts& facts, const Digest& place, const Placement& placement) {
  const auto& [own_files, toolkit, variables] = facts.dependencies;
  const std::string list =
      toolkit.files.empty() && toolkit.absent.empty() ? "" : Compress(Encode(toolkit));
  const std::string main =
      Encode(EncodeRecord(*facts.record), own_files, variables, place, EncodePlacement(placement));
  const bool is_compressed = main.size() >= kLeastCompressedRecord;
  return Encode(is_compressed, is_compressed ? Compress(main) : main, Hash(list), list);
}

std::shared_ptr<const Entry> EntryDecoder::Decode(const StoredEntry& stored) {
  bool is_compressed = false;
  Digest list_digest;
  std::string_view main, record, list;
  if (!kiln::Decode(stored.body, is_compressed, main, list_digest, list)) return nullptr;
  const std::string unpacked = is_compressed ? Decompress(main).value_or("") : "";
  if (is_compressed) main = unpacked;
  auto entry = std::make_shared<Entry>();
  if (!kiln::Decode(main, record, entry->own_files, entry->variables, entry->place,
                    entry->placement) ||
      !DecodeRecord(record, entry->record)) {
    return nullptr;
  }
  entry->variant = stored.variant;
  entry->size = main.size() + list.size();
  if (list.empty()) return entry;

  const std::scoped_lock lock(mutex_);
  if (toolkit_sets_.size() > kMostToolkitSets) toolkit_sets_.clear();
  std::shared_ptr<const ToolkitHeaders>& shared = toolkit_sets_[list_digest];
  if (shared == nullptr) {
    FileSet files;
    if (!kiln::Decode(Decompress(list).value_or(""), files)) return nullptr;
    shared = std::make_shared<ToolkitHeaders>(std::move(files));
  }
  entry->toolkit_files = shared;
  return entry;
}

}  // namespace kiln
