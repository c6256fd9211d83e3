#include "kiln/support/cuda_version.h"

#include <algorithm>

#include "kiln/support/shared_library.h"
#include "kiln/support/text.h"

namespace kiln {

int ParseCudaVersion(std::string_view text) {
  const Strings parts = Split(text.substr(0, text.find_first_not_of("0123456789.")), ".");
  const auto number = [&](size_t index) {
    const int64_t value = index < parts.size() ? ParseInteger(parts[index]).value_or(0) : 0;
    return static_cast<int>(std::min<int64_t>(value, 99));
  };
  return (number(0) * 1000) + (number(1) * 10);
}

std::string CudaVersionText(int version) {
  return Fmt("{}.{}", version / 1000, version % 1000 / 10);
}

int InstalledDriverVersion() {
  const Result<SharedLibrary> library = SharedLibrary::Open("libcuda.so.1");
  int (*get_version)(int*) = nullptr;
  int version = 0;
  const bool is_known =
      library && library->Bind(get_version, "cuDriverGetVersion") && get_version(&version) == 0;
  return is_known ? version : 0;
}

bool DriverLoads(int driver, int toolkit) { return driver == 0 || toolkit / 1000 <= driver / 1000; }

Status CheckDriverLoads(int driver, int toolkit) {
  if (DriverLoads(driver, toolkit)) return {};
  const std::string other_toolkit =
      driver < kOldestDriver
          ? ""
          : Fmt(", or compile with CUDA {0}: pip install 'kiln-cuda[cu{0}]', and name no newer "
                "toolkit in CUDA_HOME, CUDA_PATH or the option toolkit",
                driver / 1000);
  return Fail(
      ErrorCode::kUnsupported,
      "the driver is for CUDA {}, and cannot load the cubins of CUDA {}. Update the driver{}",
      CudaVersionText(driver), CudaVersionText(toolkit), other_toolkit);
}

}  // namespace kiln
