#include "kiln/runtime/memory.h"

#include "kiln/runtime/capture.h"
#include "kiln/support/text.h"

namespace kiln {
namespace {

Result<const cu::Driver*> ReadyToCopy(size_t bytes, size_t size) {
  if (bytes > size) return Invalid("cannot copy {} bytes: the device memory has {}", bytes, size);
  KILN_TRY(const cu::Driver* driver, cu::Driver::Get());
  KILN_TRY(driver->EnsureContext());
  return driver;
}

}  // namespace

Result<Memory> Memory::Allocate(size_t bytes) {
  KILN_TRY(const cu::Driver* driver, cu::Driver::Get());
  KILN_TRY(driver->EnsureContext());
  if (bytes == 0) return Memory(nullptr, 0);
  ReleaseWhatGraphsHeld(*driver);
  const OutsideCaptures outside(*driver);
  void* data = nullptr;
  KILN_TRY(driver->Check(driver->MemAlloc(&data, bytes), "allocate " + ByteCount(bytes)));
  const auto release = [driver](void* pointer) {
    if (driver->IsForked()) return;
    const OutsideCaptures outside_later(*driver);
    driver->MemFree(pointer);
  };
  return Memory({data, release}, bytes);
}

Status Memory::Write(const void* from, size_t bytes) const {
  KILN_TRY(const cu::Driver* driver, ReadyToCopy(bytes, size_));
  if (bytes == 0) return {};
  KILN_TRY(driver->Check(driver->MemcpyHtoD(data(), from, bytes), "copy to the device"));
  // The copy may return once the bytes are staged, and another stream could then overtake it.
  return driver->Check(driver->StreamSynchronize(nullptr), "copy to the device");
}

Status Memory::Read(void* to, size_t bytes) const {
  KILN_TRY(const cu::Driver* driver, ReadyToCopy(bytes, size_));
  if (bytes == 0) return {};
  return driver->Check(driver->MemcpyDtoH(to, data(), bytes), "copy from the device");
}

}  // namespace kiln
