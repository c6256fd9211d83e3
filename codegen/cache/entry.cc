#include "kiln/codegen/cache/entry.h"

#include <chrono>

#include "kiln/codegen/job/encoding.h"
#include "kiln/support/wire.h"

namespace kiln {
namespace {

constexpr int64_t kTrustNs = 1'000'000'000;
constexpr size_t kMostToolkitSets = 128;

}  // namespace

bool ToolkitHeaders::IsCurrent(FileHashes& hashes) const {
  const int64_t now =
      std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count();
  if (now < trusted_until_ns_) return true;
  if (!files_.IsCurrent("/", hashes)) return false;
  trusted_until_ns_ = now + kTrustNs;
  return true;
}

bool Entry::IsCurrent(const std::string& folder, const Strings& environment,
                      FileHashes& hashes) const {
  return variables.IsCurrent(environment) && own_files.IsCurrent(folder, hashes) &&
         (toolkit_files == nullptr || toolkit_files->IsCurrent(hashes));
}

std::optional<StoredEntry> StoredEntry::Parse(const Digest& key, std::string_view bytes) {
  const std::optional<std::string_view> sealed = Unseal(bytes);
  StoredEntry stored;
  Digest stored_key;
  if (!sealed || !Decode(*sealed, stored_key, stored.variant, stored.older, stored.body) ||
      stored_key != key || stored.older.size() >= kMostVariants) {
    return std::nullopt;
  }
  return stored;
}

std::string StoredEntry::Serialize(const Digest& key) const {
  return Seal(Encode(key, variant, older, body));
}

Digest VariantOf(const Dependencies& dependencies) {
  Hasher hasher;
  for (const FileSet* set : {&dependencies.own_files, &dependencies.toolkit_files}) {
    for (const FileSet::File& file : set->files) hasher.Add(file.path).Add(file.content);
    hasher.Add(Encode(set->absent));
  }
  return hasher.Add(Encode(dependencies.variables)).digest();
}

Digest KeyOfVariant(const Digest& key, const Digest& variant) {
  return Hasher().Add(key).Add(variant).digest();
}

std::string EncodeBody(const Facts& facts) {
  const auto& [own_files, toolkit, variables] = facts.dependencies;
  const std::string list = toolkit.files.empty() && toolkit.absent.empty() ? "" : Encode(toolkit);
  return Encode(EncodeRecord(*facts.record), own_files, variables, Hash(list), list);
}

std::shared_ptr<const Entry> EntryDecoder::Decode(const StoredEntry& stored) {
  auto entry = std::make_shared<Entry>();
  Digest list_digest;
  std::string_view record, list;
  if (!kiln::Decode(stored.body, record, entry->own_files, entry->variables, list_digest, list) ||
      !DecodeRecord(record, entry->record)) {
    return nullptr;
  }
  entry->variant = stored.variant;
  entry->size = stored.body.size();
  if (list.empty()) return entry;

  const std::scoped_lock lock(mutex_);
  if (toolkit_sets_.size() > kMostToolkitSets) toolkit_sets_.clear();
  std::shared_ptr<const ToolkitHeaders>& shared = toolkit_sets_[list_digest];
  if (shared == nullptr) {
    FileSet files;
    if (!kiln::Decode(list, files)) return nullptr;
    shared = std::make_shared<ToolkitHeaders>(std::move(files));
  }
  entry->toolkit_files = shared;
  return entry;
}

}  // namespace kiln
