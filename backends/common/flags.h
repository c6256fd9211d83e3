// Spells options as a tool's flags.
#pragma once

#include <string>
#include <string_view>

#include "kiln/backends/common/step.h"

namespace kiln {

// Honours each option that it is asked about.
class Flags {
 public:
  explicit Flags(const Step& step) : step_(step) {}

  void Add(std::string flag) { list_.push_back(std::move(flag)); }
  // `flag` if the option is true.
  void Switch(BoolKey key, std::string flag);
  // `prefix` and each item, if the option is set.
  void Values(OptionName key, std::string_view prefix);
  // `prefix` and 0 or 1, set or not.
  void Bit(BoolKey key, std::string_view prefix);
  // Appends `extra_options`, less exact repeats, which some tools reject.
  void Extra();

  const Strings& list() const { return list_; }

 private:
  Step step_;
  Strings list_;
};

// The flags that the policy asks of ptxas, for each backend that runs or embeds it.
Strings PtxasFlags(const Step& step);

}  // namespace kiln
