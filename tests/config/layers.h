// Merges layers that are given as text, with no file and no Compiler.
#pragma once

#include "kiln/config/config_file.h"
#include "kiln/config/policy.h"
#include "kiln/config/variables.h"
#include "kiln/tests/helpers.h"

namespace kiln::test {

struct Layers {
  Result<Policy> Merge(const Strings& backends = {}, Strings* warnings = nullptr) const {
    const OptionTable table;
    KILN_TRY(const RawSettings from_file, ParseConfigFile(file, "/etc/kiln.toml"));
    KILN_TRY(const Target attributes, Target::Parse(target));
    KILN_TRY(const RawSettings from_variables, ReadVariables(variables, /*with_tvm=*/true));
    Settings settings;
    // Out of order, since the order must not matter.
    for (const RawSettings& layer :
         {AtLayer(call, Layer::kCall), from_file, AtLayer(host, Layer::kHost), from_variables,
          AtLayer(attributes.attributes(), Layer::kTarget)}) {
      KILN_TRY(settings.Add(layer, table, "/home/user"));
    }
    if (warnings != nullptr) *warnings = settings.warnings;
    return Policy::Merge(table, settings.list, {backends});
  }

  Options host;
  std::string file;
  std::string target;
  Environment variables;
  Options call;
};

inline Policy Merged(const Layers& layers) { return Must(layers.Merge()); }
inline std::string Refusal(const Layers& layers) { return Failure(layers.Merge()); }

}  // namespace kiln::test
