// Links PTX, relocatable cubins and device libraries with the driver's own compiler. It needs a
// GPU.
#include "kiln/support/driver.h"
#include "kiln/artifact/device_library.h"
#include "kiln/backends/common/link_inputs.h"

namespace kiln {
namespace {

enum JitOption : uint8_t {
  kMaxRegisters = 0,
  kInfoLog = 3,
  kInfoLogSize = 4,
  kErrorLog = 5,
  kErrorLogSize = 6,
  kOptimizationLevel = 7,
  kTarget = 9,
  kDebugInfo = 11,
  kVerbose = 12,
  kLineInfo = 13,
};

constexpr size_t kLogSize = 1 << 20;

// The values of CUjitInputType.
int InputTypeOf(const kiln_file& file) {
  constexpr int kCubin = 0, kPtx = 1, kFatbin = 2, kHostObject = 3, kArchive = 4;
  if (file.format != KILN_FORMAT_LIBRARY) return file.format == KILN_FORMAT_PTX ? kPtx : kCubin;
  const std::optional<LibraryKind> kind = SniffLibrary(BytesOf(file));
  if (kind == LibraryKind::kFatbin) return kFatbin;
  return kind == LibraryKind::kArchive ? kArchive : kHostObject;
}

struct JitOptions {
  void Add(JitOption key, void* value) {
    keys.push_back(key);
    values.push_back(value);
  }
  // The driver takes a number in place of a pointer.
  void Add(JitOption key, uintptr_t value, const char* name = nullptr) {
    Add(key, reinterpret_cast<void*>(value));  // NOLINT(performance-no-int-to-ptr)
    if (name != nullptr) shown.push_back(Fmt("CU_JIT_{}={}", name, value));
  }

  std::vector<int> keys;
  std::vector<void*> values;
  Strings shown;
};

JitOptions Spell(const Step& step, uint32_t formats) {
  JitOptions options;
  const Arch arch = step.arch();
  const int suffix_base = (arch.suffix == 'a' ? 0x10000 : 0) + (arch.suffix == 'f' ? 0x20000 : 0);
  options.Add(kTarget, arch.number + suffix_base, "TARGET");
  if (step.Use(option::kVerbose)) options.Add(kVerbose, 1, "LOG_VERBOSE");
  if ((formats & KILN_FORMAT_PTX) == 0) return options;

  if (step.Use(option::kDebug)) options.Add(kDebugInfo, 1, "GENERATE_DEBUG_INFO");
  if (step.Use(option::kLineinfo)) options.Add(kLineInfo, 1, "GENERATE_LINE_INFO");
  const auto add_number = [&](NumberKey key, JitOption flag, const char* name) {
    if (const auto number = step.Use(key)) options.Add(flag, *number, name);
  };
  add_number(option::kMaxRegisterCount, kMaxRegisters, "MAX_REGISTERS");
  add_number(option::kOptimizationLevel, kOptimizationLevel, "OPTIMIZATION_LEVEL");
  return options;
}

class DriverLinker {
 public:
  StepStatus Open(const Step& step) {
    const Result<const cu::Driver*> driver = cu::Driver::Get();
    if (!driver) return Decline("{}", driver.error().message);
    driver_ = *driver;
    step.Log(Fmt("driver for CUDA {}.{}", driver_->version / 1000, driver_->version % 1000 / 10));
    return {};
  }

  StepStatus Run(const Step& step) const {
    KILN_TRY(driver_->EnsureContext());
    // The fingerprint cannot cover the driver, since a cache hit must not load it.
    step.Report(KILN_REPORT_UNCACHEABLE, "the output depends on the driver's version");
    KILN_TRY(const uint32_t formats, FormatsToLink(step));
    if ((formats & KILN_FORMAT_LTOIR) != 0) return Decline("it cannot link a library's LTO IR");
    const JitOptions options = Spell(step, formats);
    step.ReportFlags(options.shown);
    return LinkWithDeviceRuntimeIfCalled(step,
                                         [&](auto files) { return Link(step, options, files); });
  }

 private:
  StepResult<std::string> Link(const Step& step, JitOptions options,
                               std::span<const kiln_file* const> files) const {
    std::string info(kLogSize, '\0'), errors(kLogSize, '\0');
    options.Add(kInfoLog, info.data());
    options.Add(kInfoLogSize, kLogSize - 1);
    options.Add(kErrorLog, errors.data());
    options.Add(kErrorLogSize, kLogSize - 1);

    cu::Handle link = nullptr;
    cu::Code code =
        driver_->LinkCreate(options.keys.size(), options.keys.data(), options.values.data(), &link);
    for (const kiln_file* file : files) {
      if (code != 0) break;
      const bool is_ptx = file->format == KILN_FORMAT_PTX;
      code = driver_->LinkAddData(link, InputTypeOf(*file), file->data,
                                  file->size + (is_ptx ? 1 : 0), file->name, 0, nullptr, nullptr);
    }
    void* cubin = nullptr;
    size_t size = 0;
    if (code == 0) code = driver_->LinkComplete(link, &cubin, &size);
    if (code == 0) step.AddOutput({static_cast<const char*>(cubin), size});
    if (link != nullptr) driver_->LinkDestroy(link);
    std::string log;
    for (const char* text : {info.c_str(), errors.c_str()}) {
      if (*text != '\0') log += Fmt("{}\n", text);
    }
    if (code != 0) return Failed(log + driver_->Explain(code, "link").message);
    return log;
  }

  const cu::Driver* driver_ = nullptr;
};

}  // namespace

const kiln_backend* DriverBackend() {
  static constexpr kiln_backend kBackend = Implement<DriverLinker>({
      .name = "driver",
      .description = "the driver's linker; the last resort",
      .reads = KILN_FORMAT_PTX | KILN_FORMAT_OBJECT | KILN_FORMAT_LIBRARY,
      .writes = KILN_FORMAT_CUBIN,
      .links = 1,
      .priority = 10,
      .traits = KILN_BACKEND_IS_LIBRARY,
  });
  return &kBackend;
}

}  // namespace kiln
