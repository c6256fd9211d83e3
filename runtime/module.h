// Public: code loaded on the GPU.
#pragma once

#include <memory>
#include <optional>
#include <string_view>

#include "kiln/artifact/bundle.h"
#include "kiln/runtime/kernel.h"
#include "kiln/runtime/memory.h"

namespace kiln {

// Thread-safe and cheap to copy. It loads on the current device at once, and on any other when it
// is first used there. Code is unloaded when the last Module, Kernel, launch, graph or variable
// that uses it goes. That includes the host's own graphs that have captured one of its launches.
class KILN_API Module {
 public:
  static Result<Module> Load(const Artifact& artifact);
  // Takes the best image for each device. `Bundle::Parse` also reads a cubin, PTX or a fatbin.
  static Result<Module> Load(Bundle bundle);

  // By symbol, by name expression, or by a C++ name that only one kernel has. It searches all the
  // modules of a bundle.
  Result<Kernel> GetKernel(std::string_view name) const;
  // A `signature` such as "const float*, int, half" sets `KernelInfo::types`. It must agree with
  // the sizes of the parameters.
  Result<Kernel> GetKernel(std::string_view name, std::optional<std::string_view> signature) const;
  // A __device__ or __constant__ variable, on the current device. Only one module of a bundle may
  // have it; otherwise use `Kernel::GetGlobal`.
  Result<Memory> GetGlobal(std::string_view name) const;

 private:
  struct Parts;
  explicit Module(std::shared_ptr<const Parts> parts) : parts_(std::move(parts)) {}

  std::shared_ptr<const Parts> parts_;
};

}  // namespace kiln
