// A program may hand one tool's output to another, as Numba does with libNVVM and nvJitLink. Each
// option is then one tool's to honour, and a kernel keeps its digest through them all.
#pragma once

#include <map>
#include <mutex>
#include <optional>
#include <set>
#include <span>
#include <unordered_map>

#include "kiln/codegen/job/job.h"

namespace kiln {

// The PTX and LTO IR that Kiln has delivered in this run. Thread-safe.
class Products {
 public:
  // `identity` is that of the sources which it was made of.
  void Add(std::string_view bytes, const Digest& identity);
  // Nothing if the bytes are not of Kiln's making.
  std::optional<Digest> IdentityOf(std::string_view bytes) const;

  // These options, given with their values and origins, wait for a tool that makes machine code.
  void Defer(const std::string& setting, const Digest& identity);
  void NoteMachineCode(std::span<const Source> inputs);
  // Those that have waited in vain, since no such tool has got any of their products.
  Strings StillDeferred() const;

 private:
  mutable std::mutex mutex_;
  std::unordered_map<Digest, Digest, Digest::Bucket> identities_;
  std::map<std::string, std::set<std::string>> deferred_;  // By identity.
  std::set<std::string> assembled_;
  bool has_seen_other_code_ = false;  // It may be a product that the program has edited.
};

// Whether a later tool has to honour the option, after a call that gives this `output`.
bool IsForLaterTool(std::string_view option, Format output);

// The options that a call need not honour by itself, and what its inputs have decided against them.
std::vector<SettledOption> SettledOptions(std::span<const Source> inputs, const Products& products);

}  // namespace kiln
