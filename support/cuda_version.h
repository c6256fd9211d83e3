// Whether the CUDA driver can load what a toolkit makes. Versions are numbers such as 13000
// for 13.0.
#pragma once

#include <string>
#include <string_view>

#include "kiln/support/result.h"

namespace kiln {

// Kiln runs on no older driver, so every driver loads the cubins of this major version.
inline constexpr int kOldestDriver = 12000;

// From text that starts as "13.0" or "13" does; 0 for any other.
int ParseCudaVersion(std::string_view text);
std::string CudaVersionText(int version);

// It loads the driver's library, and does not start CUDA, so the process may still fork. 0 if there
// is no driver.
int InstalledDriverVersion();

// A driver loads the cubins of every toolkit up to the last of its own major version; see NVIDIA's
// "CUDA Compatibility". A version of 0 is unknown, and is taken to fit.
bool DriverLoads(int driver, int toolkit);

// The error names both versions, and what to install.
Status CheckDriverLoads(int driver, int toolkit);

}  // namespace kiln
