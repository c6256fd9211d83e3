// Answers tool calls: in the `kiln exec` process for all of its programs, and otherwise in a Python
// process for its hooks.
#pragma once

#include <list>
#include <memory>
#include <mutex>

#include "kiln/codegen/engine.h"
#include "kiln/codegen/tool_calls/pipeline.h"
#include "kiln/codegen/tool_calls/tool_call.h"

namespace kiln {

// Thread-safe.
class ToolService {
 public:
  // The result's files are not yet written.
  ToolResult Answer(const ToolCall& call, Caller caller);

  // Hosts with the same tool and the same variables that matter share one, and so its memory cache.
  Result<std::shared_ptr<Engine>> EngineFor(const Host& host);

  Products& products() { return products_; }

 private:
  Products products_;
  std::mutex mutex_;
  std::list<std::pair<Digest, std::shared_ptr<Engine>>> recent_first_;
};

}  // namespace kiln
