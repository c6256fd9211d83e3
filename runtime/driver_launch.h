// A checked launch in the driver's form.
#pragma once

#include <array>
#include <vector>

#include "kiln/runtime/kernel.h"
#include "kiln/runtime/loaded.h"

namespace kiln {

// Checks the config, and opts the function into what it needs. The error is only the cause.
Status Admit(const cu::Driver& driver, const Binding& binding, const LaunchConfig& config);

// Points into itself, so it is never copied.
class DriverConfig {
 public:
  DriverConfig(const KernelInfo& info, const LaunchConfig& config);
  DriverConfig(const DriverConfig&) = delete;
  DriverConfig& operator=(const DriverConfig&) = delete;

  const cu::LaunchConfig& get() const { return config_; }

 private:
  std::array<cu::LaunchAttribute, 4> attributes_;
  cu::LaunchConfig config_;
};

// Checks the config and launches. The caller has checked the arguments.
Status CheckAndLaunch(const LoadedKernel& kernel, const Binding& binding,
                      const LaunchConfig& config, void** pointers, void** extra);

struct PreparedLaunch::State {
  Kernel kernel;
  const Binding& binding;
  LaunchConfig config;
  DriverConfig driver_config;
  std::vector<std::byte> bytes;
  std::vector<void*> pointers;  // Into `bytes`.
};

}  // namespace kiln
