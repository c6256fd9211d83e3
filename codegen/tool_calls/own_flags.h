// The calls of ptxas, libNVVM and nvJitLink, which a backend repeats with the program's own flags.
#pragma once

#include "kiln/codegen/tool_calls/adapter.h"

namespace kiln {

// An adapter whose `Read` gives a command.
class OwnFlagsAdapter : public ToolAdapter {
 public:
  Reading Read(const ToolCall& call, const CallPolicy& users_policy,
               const Setup& setup) const override;
  Result<ToolCommand> CommandUnder(const ToolCall& call, const CallPolicy& policy,
                                   const Setup& setup) const override;
  Status AddDefaults(const ParsedCall& /*parsed*/, Options& /*defaults*/) const override {
    return {};
  }

 private:
  Result<CommandLine> LineUnder(const ToolCall& call, const CallPolicy& policy) const;
};

}  // namespace kiln
