// A store's note of how one input was compiled lately. It tells why another key of that input
// misses.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "kiln/codegen/job/job.h"

namespace kiln {

class History {
 public:
  // Damaged bytes add nothing.
  void Read(std::string_view bytes);
  std::string Serialize() const;

  // `uncacheable` says why the result was not stored, or is empty.
  void Add(std::vector<Trait> traits, std::string uncacheable);
  // How these traits differ from the nearest earlier ones.
  std::string WhyMissed(const std::vector<Trait>& traits) const;

 private:
  struct Compile {
    std::vector<Trait> traits;
    std::string uncacheable;
    void Fields(auto& archive) { archive(traits, uncacheable); }
  };

  std::vector<Compile> compiles_;  // The newest first.
};

}  // namespace kiln
