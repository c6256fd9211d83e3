// Runs the requests of one call side by side.
#pragma once

#include <vector>

#include "kiln/codegen/engine.h"

namespace kiln {

// One result a request, in their order. A request that could not be prepared has that error.
// `on_done` may be empty. It runs on this thread, as the call's `on_wait` does.
std::vector<Result<Artifact>> RunAll(Engine& engine, std::vector<Result<PreparedRequest>> requests,
                                     const CompileOptions& call,
                                     const Compiler::Progress& on_done = {});

}  // namespace kiln
