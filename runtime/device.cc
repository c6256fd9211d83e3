#include "kiln/runtime/device.h"

#include <array>

#include "kiln/runtime/capture.h"

namespace kiln {

Result<Device> Device::Current() {
  KILN_TRY(const cu::Driver* driver, cu::Driver::Get());
  Device device = {.ordinal = driver->CurrentDevice(), .driver_version = driver->version};
  KILN_TRY(device.capability, driver->Capability(device.ordinal));
  std::array<char, 256> name{};
  driver->DeviceGetName(name.data(), name.size() - 1, device.ordinal);
  device.name = name.data();
  const auto get = [&](int attribute) {
    int value = 0;
    driver->DeviceGetAttribute(&value, attribute, device.ordinal);
    return static_cast<uint32_t>(value);
  };
  device.multiprocessors = get(cu::kMultiprocessors);
  device.max_grid = {get(cu::kMaxGridX), get(cu::kMaxGridX + 1), get(cu::kMaxGridX + 2)};
  device.max_block = {get(cu::kMaxBlockX), get(cu::kMaxBlockX + 1), get(cu::kMaxBlockX + 2)};
  device.max_threads = get(cu::kMaxThreadsPerBlock);
  device.max_shared_bytes = get(cu::kMaxSharedOptIn);
  device.has_clusters = get(cu::kClusterLaunch) != 0;
  device.has_cooperative_launch = get(cu::kCooperativeLaunch) != 0;
  return device;
}

int Device::CurrentOrdinal() {
  const Result<const cu::Driver*> driver = cu::Driver::Get();
  return driver ? (*driver)->CurrentDevice() : 0;
}

Status Synchronize(Stream stream) {
  KILN_TRY(const cu::Driver* driver, cu::Driver::Get());
  KILN_TRY(driver->EnsureContext(stream));
  const OutsideCaptures outside(*driver);
  KILN_TRY(driver->Check(driver->StreamSynchronize(stream), "wait for the stream"));
  ReleaseWhatGraphsHeld(*driver);
  return {};
}

Status SynchronizeDevice() {
  KILN_TRY(const cu::Driver* driver, cu::Driver::Get());
  KILN_TRY(driver->EnsureContext());
  KILN_TRY(driver->Check(driver->CtxSynchronize(), "wait for the device"));
  ReleaseWhatGraphsHeld(*driver);
  return {};
}

Status WhenDone(Stream stream, std::function<void()> callback) {
  KILN_TRY(const cu::Driver* driver, cu::Driver::Get());
  KILN_TRY(driver->EnsureContext(stream));
  if (const std::optional<Capture> capture = Capture::Of(*driver, stream)) {
    return capture->WhenGraphIsGone(*driver, std::move(callback));
  }
  auto* const owned = new std::function(std::move(callback));
  const cu::Code code = driver->LaunchHostFunc(stream, CallAndDelete, owned);
  if (code != 0) delete owned;
  return driver->Check(code, "queue a callback");
}

}  // namespace kiln
