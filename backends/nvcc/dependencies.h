// What an nvcc compile depends on: the programs that it ran, and each path that the host compiler
// read or looked for, as preload/trace.c lists them.
#pragma once

#include <string>

#include "kiln/backends/common/step.h"

namespace kiln::nvcc {

class Dependencies {
 public:
  // Make it before any header is read. Files in `temp` do not count.
  Dependencies(const Step& step, std::string temp);

  // Begins an empty list, which programs with this environment add to.
  Status Trace(Environment& environment) const;
  // False for the source itself if the host compiler is linked statically, and so cannot be traced.
  bool HasSeenRead(const std::string& path) const;
  // Reports the list, and the files that the `flags` name. If one of them may have changed since
  // it was read, the compile is reported as uncacheable.
  void Report(const std::string& source, const Strings& flags) const;

 private:
  Step step_;
  std::string temp_;
  int64_t started_ns_;
};

}  // namespace kiln::nvcc
