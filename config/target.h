// Public: the description of what to compile for, in the form that TVM-like hosts keep it.
#pragma once

#include <string_view>

#include "kiln/config/option.h"
#include "kiln/support/result.h"

namespace kiln {

// A target may come with a model, so it cannot set options that load code or pick a place.
// An empty one stands for the current device.
class KILN_API Target {
 public:
  Target() = default;
  explicit Target(std::initializer_list<Option> attributes) : attributes_(attributes) {}
  explicit Target(Options attributes) : attributes_(std::move(attributes)) {}

  // Takes "cuda -arch=sm_90 -fast_math=0", a JSON object with "kind": "cuda", or just "sm_90".
  // This checks the syntax. A `Compiler` checks the attributes, because plugins add options.
  static Result<Target> Parse(std::string_view text);

  const Options& attributes() const { return attributes_; }

 private:
  Options attributes_;
};

}  // namespace kiln
