// Public: why a compile goes the way it does. `kiln explain` prints it.
#pragma once

#include <string>
#include <vector>

#include "kiln/support/result.h"

namespace kiln {

struct KILN_API Explanation {
  struct Value {
    std::string name;
    std::string value;
    std::string origin;
    std::vector<std::string> overrode;  // "true (from the target)", the highest layer first.
  };

  struct Step {
    std::string backend;
    std::string input;   // Its name and format.
    std::string output;  // A format; empty if the backend declined or failed.
    std::string reason;  // Why this backend was chosen, or why it gave no output.
    std::vector<std::string> flags;
    std::vector<std::string> notes;
  };

  std::vector<Value> values;  // Those that were set, and the arithmetic ones.
  std::vector<std::string> route;
  std::vector<Step> steps;
  std::vector<std::string> warnings;
  Status status;            // Of the compile.
  std::string miss_reason;  // Why the cache did not have the result; empty if it had.

  std::string ToString() const;
};

}  // namespace kiln
