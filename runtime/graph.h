// Public: a sequence of launches that the GPU replays at a fraction of their cost.
#pragma once

#include <memory>
#include <span>

#include "kiln/runtime/kernel.h"

namespace kiln {

// Cheap to copy, and keeps its modules loaded. It belongs to the context that it was recorded in.
// To mix in other work, launch under the host's own stream capture instead.
class KILN_API Graph {
 public:
  // Each launch follows the one before, with the arguments that it has now.
  static Result<Graph> Record(std::span<const PreparedLaunch> launches);
  // The same for launches that do not lie side by side.
  static Result<Graph> RecordEach(std::span<const PreparedLaunch* const> launches);

  // On a stream that is being captured, its launches join that capture.
  Status Replay(Stream stream = nullptr) const;
  // Its CUgraphExec, for other libraries. It is valid as long as the Graph is.
  void* handle() const;

 private:
  struct State;
  explicit Graph(std::shared_ptr<const State> state) : state_(std::move(state)) {}

  std::shared_ptr<const State> state_;
};

}  // namespace kiln
