#include "kiln/support/driver.h"

#include <algorithm>

#include "kiln/support/shared_library.h"
#include "kiln/support/text.h"
#include "kiln/support/this_process.h"

namespace kiln::cu {
namespace {

Result<Driver> Load() {
  // The unversioned libcuda.so may be the toolkit's stub.
  const Result<SharedLibrary> library = SharedLibrary::Open("libcuda.so.1");
  if (!library) {
    return Fail(ErrorCode::kNotFound, "there is no CUDA driver ({})", library.error().message);
  }
  Driver driver;
#define KILN_LOAD(name, suffix, parameters)                                            \
  if (!library->Bind(driver.name, "cu" #name suffix)) {                                \
    return Error{ErrorCode::kUnsupported,                                              \
                 "the CUDA driver lacks cu" #name "; Kiln needs 12.0 or a later one"}; \
  }
  KILN_DRIVER_SYMBOLS(KILN_LOAD)
#undef KILN_LOAD
  driver.process = ProcessId();
  if (const Code code = driver.Init(0); code != 0) {
    return Error{ErrorCode::kNotFound, driver.Explain(code, "start the CUDA driver").message};
  }
  driver.DriverGetVersion(&driver.version);
  return driver;
}

// Those of which cuda.h says that the process must be restarted, and an uncorrectable memory error.
bool IsSticky(Code code) {
  constexpr std::array kCodes = {214, 226, 700, 702, 710, 714, 715,
                                 716, 717, 718, 719, 721, 810, 911};
  return std::ranges::count(kCodes, code) > 0;
}

}  // namespace

Result<const Driver*> Driver::Get() {
  // Never destroyed: a host's static objects may unload modules during exit.
  static const auto* const loaded = new Result<Driver>(Load());
  if (!loaded->ok()) return loaded->error();
  return &**loaded;
}

Error Driver::Explain(Code code, std::string_view action) const {
  const char* name = nullptr;
  const char* text = nullptr;
  GetErrorName(code, &name);
  GetErrorString(code, &text);
  Error error =
      Fail(ErrorCode::kDevice, "cannot {}: {} ({})", action,
           name != nullptr ? name : Fmt("CUDA error {}", code), text != nullptr ? text : "unknown");
  if (code == kNotInitialized || IsForked()) {
    error.message +=
        "; a child made by fork() cannot use CUDA once its parent has: spawn the child instead";
  } else if (IsSticky(code)) {
    error.message +=
        "; this error is sticky: an earlier kernel or the device faulted, and every call in this "
        "context fails "
        "until the process restarts";
  }
  return error;
}

int Driver::CurrentDevice() const {
  int device = 0;
  Handle context = nullptr;
  CtxGetCurrent(&context);
  return context != nullptr && CtxGetDevice(&device) == 0 ? device : 0;
}

Result<int> Driver::Capability(int device) const {
  int major = 0;
  int minor = 0;
  KILN_TRY(Check(DeviceGetAttribute(&major, kCapabilityMajor, device), "query the device"));
  KILN_TRY(Check(DeviceGetAttribute(&minor, kCapabilityMinor, device), "query the device"));
  return (major * 10) + minor;
}

Status Driver::EnsureContext(Stream stream) const {
  Handle context = nullptr;
  KILN_TRY(Check(CtxGetCurrent(&context), "get the current context"));
  if (context != nullptr) return {};
  if (stream == nullptr || StreamGetCtx(stream, &context) != 0) {
    KILN_TRY(Check(DevicePrimaryCtxRetain(&context, 0), "open the primary context"));
  }
  return Check(CtxSetCurrent(context), "set the current context");
}

bool Driver::IsForked() const { return ProcessId() != process; }

}  // namespace kiln::cu
