// Spells options as a tool's flags.
#pragma once

#include <string>
#include <string_view>

#include "kiln/backends/common/step.h"
#include "kiln/config/flags.h"

namespace kiln {

// Honours each option that it is asked about.
class Flags {
 public:
  Flags(const Step& step, Tool tool) : step_(step), tool_(tool) {}

  void Add(std::string flag) { list_.push_back(std::move(flag)); }
  // The option's flag with a value of the backend's choice. This alone does not honour it.
  void Add(OptionName key, std::string_view value = "") { Add(SpellFlag(tool_, key, value)); }
  // The flag of each option that is true.
  void Switches(std::initializer_list<BoolKey> keys);
  // A flag for each value of each option that is set.
  void Values(std::initializer_list<OptionName> keys);
  // The flag of each option with its value, set or not.
  void Booleans(std::initializer_list<BoolKey> keys);
  // Appends `extra_options`, less exact repeats, which some tools reject.
  void Extra();

  const Strings& list() const { return list_; }

 private:
  Step step_;
  Tool tool_;
  Strings list_;
};

// The flags that the policy asks of ptxas, for each backend that runs or embeds it.
Strings PtxasFlags(const Step& step);

// Those of a program's own command. If the step has a register cap, that replaces the program's.
Strings CommandFlags(const Step& step, Tool tool);

// The flags that NVRTC and nvcc share.
void SpellCommonSourceFlags(const Step& step, Flags& flags);

}  // namespace kiln
