// Compiles a program through a precompiled preamble, where that is safe and likely to pay.
#pragma once

#include <map>
#include <optional>
#include <string>

#include "kiln/backends/nvrtc/library/library.h"
#include "kiln/support/file_set.h"

namespace kiln::nvrtc {

// One for each worker, which runs one job at a time.
class Precompiler {
 public:
  struct Outcome {
    // What a plain compile would give. Absent if that is not certain: the caller then compiles
    // plainly. A failure's log may be incomplete.
    std::optional<Compiled> compiled;
    std::string why_not;  // If it is absent.
    bool busy = false;    // Another worker is making the file, and the step may not wait.
  };

  // What the caller knows of whether a file will pay.
  enum class Hint : uint8_t {
    kUnknown,
    kHasIdleCore,  // A plain compile is quicker than waiting for a file that is only just begun.
    kReusedAtOnce,
  };

  Outcome Compile(const Step& step, const Library& library, const Program& program, Hint hint);

 private:
  // Files whose checksum this worker has verified, as they were then.
  std::map<std::string, FileStamp> verified_;
  FileHashes hashes_;
};

}  // namespace kiln::nvrtc
