#include "kiln/codegen/cache/entry.h"

#include <chrono>

#include "kiln/support/wire.h"

namespace kiln {
namespace {

constexpr int64_t kTrustNs = 1'000'000'000;
constexpr size_t kMostToolkitSets = 128;

}  // namespace

bool ToolkitHeaders::IsCurrent() const {
  const int64_t now =
      std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count();
  if (now < trusted_until_ns_) return true;
  if (!files_.IsCurrent()) return false;
  trusted_until_ns_ = now + kTrustNs;
  return true;
}

std::string EncodeEntry(const Digest& key, const JobResult& result) {
  const FileSet& toolkit = result.toolkit_files;
  const std::string list = toolkit.files.empty() && toolkit.absent.empty() ? "" : Encode(toolkit);
  return Seal(Encode(key, result.outcome, result.own_files, Hash(list), list));
}

std::shared_ptr<const Entry> EntryDecoder::Decode(const Digest& key, std::string_view bytes) {
  const std::optional<std::string_view> sealed = Unseal(bytes);
  auto entry = std::make_shared<Entry>();
  Digest stored_key, list_digest;
  std::string_view list;
  if (!sealed ||
      !kiln::Decode(*sealed, stored_key, entry->outcome, entry->own_files, list_digest, list) ||
      stored_key != key) {
    return nullptr;
  }
  entry->size = bytes.size();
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
