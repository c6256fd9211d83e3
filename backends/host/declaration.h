// What a backend declares in its `kiln_backend`, as a plain value.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "kiln/artifact/artifact.h"
#include "kiln/backends/plugin.h"
#include "kiln/config/option_table.h"

namespace kiln {

inline constexpr auto kPreparedIr = static_cast<Format>(KILN_FORMAT_PREPARED_IR);

struct Declaration {
  std::string name;
  std::string description;
  uint32_t reads = 0;
  uint32_t writes = 0;
  bool links = false;
  int priority = 0;
  uint32_t traits = 0;
  std::string withheld_variables;
  std::vector<OptionSpec> options;

  bool Reads(Format format) const { return (reads & static_cast<uint32_t>(format)) != 0; }
  bool Writes(Format format) const { return (writes & static_cast<uint32_t>(format)) != 0; }
  bool Has(kiln_backend_trait trait) const { return (traits & trait) != 0; }
  // Such a backend runs as part of another's step, and is never on a route itself.
  bool OnlyPrepares() const { return writes == KILN_FORMAT_PREPARED_IR; }

  void Fields(auto& archive) {
    archive(name, description, reads, writes, links, priority, traits, withheld_variables, options);
  }
};

}  // namespace kiln
