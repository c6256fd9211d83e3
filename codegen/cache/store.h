// A place that keeps cache entries as bytes. It trusts nothing: the caller checks each entry.
#pragma once

#include <chrono>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "kiln/support/hash.h"
#include "kiln/support/result.h"

namespace kiln {

struct StoreKey {
  StoreKey(Digest its_digest, bool names_history = false)
      : digest(its_digest), is_history(names_history) {}
  std::string FileName() const { return digest.Hex() + (is_history ? ".history" : ".entry"); }

  Digest digest;
  bool is_history;  // It names a `History`, and not an entry.
};

// Thread-safe. Every call returns in bounded time, and one that waits for a server by its deadline.
class Store {
 public:
  // The right to compile a key, until it is destroyed or its holder dies.
  using Lock = std::shared_ptr<void>;
  using TimePoint = std::chrono::steady_clock::time_point;

  virtual ~Store() = default;

  // For messages. Holds no credentials.
  virtual std::string Name() const = 0;
  virtual Result<std::optional<std::string>> Get(const StoreKey& key, TimePoint deadline) = 0;
  virtual Status Put(const StoreKey& key, std::string_view bytes, TimePoint deadline) = 0;
  // Null if someone else has it.
  virtual Result<Lock> TryLock(const Digest& key, TimePoint deadline) = 0;
  // For `kiln doctor`: finds trouble that a compile would meet.
  virtual Status Check() { return {}; }
};

// Opens the Redis server that `cache_url` names. Defined by the optional Redis target; without it
// in the link, this function's address is null.
__attribute__((weak)) Result<std::unique_ptr<Store>> OpenRemoteStore(
    const std::string& url, std::chrono::milliseconds timeout);

}  // namespace kiln
