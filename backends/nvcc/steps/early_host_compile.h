// Compiles a source's host half while its device half is still being optimised and assembled.
//
// The host compiler needs cicc's stub, which is complete long before cicc ends, and the fatbin,
// which only its assembler reads. So it runs nvcc's own command on a snapshot of the stub, and the
// assembler gets the fatbin's data through a pipe.
#pragma once

#include <memory>

#include "kiln/backends/nvcc/plan/plan.h"
#include "kiln/support/process.h"

namespace kiln::nvcc {

class EarlyHostCompile {
 public:
  // Whether the plan's object comes out the same in this way.
  static bool Suits(const Plan& plan);
  // Whether cicc has written enough of the stub.
  static bool StubIsReady(const Plan& plan);
  // `spawn` is the host compiler's command. The plan must outlive the result.
  static Result<std::unique_ptr<EarlyHostCompile>> Start(const Plan& plan, SpawnOptions spawn);

  EarlyHostCompile(const Plan& plan, Process compiler, Descriptor pipe)
      : plan_(plan), compiler_(std::move(compiler)), pipe_(std::move(pipe)) {}

  // Call once the other steps have succeeded, on a thread that blocks SIGPIPE. It checks that the
  // compiler has read what the plan's command would. After an error, that command must run.
  Result<std::string> Finish();

 private:
  const Plan& plan_;
  Process compiler_;
  Descriptor pipe_;
  std::string stub_;
  std::string frame_;  // The fatbin's C file, without its data.
};

}  // namespace kiln::nvcc
