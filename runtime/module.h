// Public: code loaded on the GPU.
#pragma once

#include <memory>
#include <string_view>

#include "kiln/artifact/bundle.h"
#include "kiln/runtime/kernel.h"
#include "kiln/runtime/memory.h"

namespace kiln {

// Thread-safe and cheap to copy. It loads on the current device at once, and on any other when it
// is first used there. It unloads when the last Module, Kernel, launch, graph or variable goes.
class KILN_API Module {
 public:
  static Result<Module> Load(const Artifact& artifact);
  // Takes the best image for each device. `Bundle::Parse` also reads a cubin, PTX or a fatbin.
  static Result<Module> Load(Bundle bundle);

  // By symbol or by name expression.
  Result<Kernel> GetKernel(std::string_view name) const;
  // A __device__ or __constant__ variable, on the current device.
  Result<Memory> GetGlobal(std::string_view name) const;

 private:
  explicit Module(std::shared_ptr<class LoadedModule> loaded) : loaded_(std::move(loaded)) {}

  std::shared_ptr<class LoadedModule> loaded_;
};

}  // namespace kiln
