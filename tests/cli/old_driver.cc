// Stands in for libcuda.so.1 of CUDA 12.4 with an sm_90 device, which refuses every image.
#include <cstring>
#include <string_view>

#include "kiln/support/driver.h"

namespace {

constexpr int kInvalidImage = 200;

int Answer(std::string_view function, void* result, int attribute) {
  if (function == "DriverGetVersion") *static_cast<int*>(result) = 12040;
  if (function == "DeviceGetCount") *static_cast<int*>(result) = 1;
  if (function == "DeviceGetName") std::memcpy(result, "old", sizeof("old"));
  if (function == "DeviceGetAttribute") {
    *static_cast<int*>(result) = attribute == kiln::cu::kCapabilityMajor ? 9 : 0;
  }
  return function == "LibraryLoadData" ? kInvalidImage : 0;
}

}  // namespace

#pragma GCC visibility push(default)
#define KILN_DEFINE(name, suffix, parameters)                   \
  int name(void* result, int attribute) asm("cu" #name suffix); \
  int name(void* result, int attribute) { return Answer(#name, result, attribute); }
KILN_DRIVER_SYMBOLS(KILN_DEFINE)  // NOLINT(misc-use-internal-linkage)
#pragma GCC visibility pop
