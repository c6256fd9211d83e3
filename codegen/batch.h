// Runs the requests of one call side by side.
#pragma once

#include <functional>
#include <span>
#include <vector>

#include "kiln/codegen/engine.h"

namespace kiln {

struct Request {
  const Engine::Call* call;
  std::span<const Source> sources;
};

// One result a request, in their order. The two callbacks may be empty, and run on this thread.
std::vector<Result<Artifact>> RunAll(Engine& engine, const std::vector<Request>& requests,
                                     const Compiler::Progress& on_done,
                                     const std::function<void()>& on_wait);

}  // namespace kiln
