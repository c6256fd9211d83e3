// Compilers whose backend is faulty_plugin.c.
#pragma once

#include <thread>

#include "kiln/tests/helpers.h"

namespace kiln::test {

class Faulty {
 public:
  // All share one tally, and one disk cache unless the options name another.
  CompilerConfig Config(Options options = {}) const {
    options.insert(options.end(), {{"plugins", "tests/codegen/libfaulty.so"},
                                   {"backend", "faulty"},
                                   {"tally", home / "tally"},
                                   {"arch", "compute_90"}});
    return ConfigIn(home, std::move(options), {{"TMPDIR", temp.path()}});
  }
  Compiler Make(Options options = {}) const {
    return Must(Compiler::Create(Config(std::move(options))));
  }

  // The worker's id, for each run of the backend so far.
  Strings Runs() const {
    const Result<std::string> text = ReadFile(home / "tally");
    return text ? Split(*text, "\n") : Strings();
  }

  Scratch home, temp;
};

// Whether the condition came to hold within a time that only a hang would pass.
inline bool Eventually(const std::function<bool()>& condition) {
  for (int i = 0; i < 6000 && !condition(); ++i)
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  return condition();
}

}  // namespace kiln::test
