// A few lines in place of <cuda/std/cstdint>, <cuda/std/limits> and <cuda/std/type_traits>.
//
// TVM includes the three in every module, and uses only the fixed-width integers. Reading the real
// ones takes about 30 times as long as compiling a small kernel.
#pragma once

#include <mutex>
#include <optional>
#include <vector>

#include "kiln/backends/nvrtc/source/survey.h"
#include "kiln/backends/nvrtc/stand_ins/libcudacxx.h"

namespace kiln::nvrtc {

// Thread-safe.
class StandIns {
 public:
  struct Choice {
    std::vector<Program::Header> headers;
    bool reads_real_headers = false;  // Such as cuda_fp16.h, which is worth precompiling.
  };

  // The error says why the program must get the real headers.
  Result<Choice> Choose(const Step& step, const Program& program, const Survey& survey);

  // Whether what a compile with stand-ins gave is what the real headers would give. It needs the
  // compile's PTX.
  static Status Confirm(const Compiled& compiled);

 private:
  std::mutex mutex_;
  std::optional<Libcudacxx> library_;
  FileHashes hashes_;
};

}  // namespace kiln::nvrtc
