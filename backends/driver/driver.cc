// Links PTX and relocatable cubins with the driver's own compiler. It needs a GPU.
#include <algorithm>

#include "kiln/backends/common/step.h"
#include "kiln/support/driver.h"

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

constexpr int kCubinInput = 0;
constexpr int kPtxInput = 1;
constexpr size_t kLogSize = 1 << 20;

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

JitOptions Spell(const Step& step) {
  JitOptions options;
  const Arch arch = step.arch();
  const int suffix_base = (arch.suffix == 'a' ? 0x10000 : 0) + (arch.suffix == 'f' ? 0x20000 : 0);
  options.Add(kTarget, arch.number + suffix_base, "TARGET");
  if (step.Use(option::kVerbose)) options.Add(kVerbose, 1, "LOG_VERBOSE");
  const auto is_ptx = [](const kiln_file* file) { return file->format == KILN_FORMAT_PTX; };
  if (std::none_of(step.inputs().begin(), step.inputs().end(), is_ptx)) return options;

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
    JitOptions options = Spell(step);
    step.ReportFlags(options.shown);
    std::string info(kLogSize, '\0'), errors(kLogSize, '\0');
    options.Add(kInfoLog, info.data());
    options.Add(kInfoLogSize, kLogSize - 1);
    options.Add(kErrorLog, errors.data());
    options.Add(kErrorLogSize, kLogSize - 1);

    cu::Handle link = nullptr;
    cu::Code code =
        driver_->LinkCreate(options.keys.size(), options.keys.data(), options.values.data(), &link);
    for (const kiln_file* file : step.inputs()) {
      if (code != 0) break;
      const bool is_ptx = file->format == KILN_FORMAT_PTX;
      code = driver_->LinkAddData(link, is_ptx ? kPtxInput : kCubinInput, file->data,
                                  file->size + (is_ptx ? 1 : 0), file->name, 0, nullptr, nullptr);
    }
    void* cubin = nullptr;
    size_t size = 0;
    if (code == 0) code = driver_->LinkComplete(link, &cubin, &size);
    if (code == 0) step.AddOutput({static_cast<const char*>(cubin), size});
    if (link != nullptr) driver_->LinkDestroy(link);
    for (const char* log : {info.c_str(), errors.c_str()}) {
      if (*log != '\0') step.Log(Fmt("{}\n", log));
    }
    KILN_TRY(driver_->Check(code, "link"));
    return {};
  }

 private:
  const cu::Driver* driver_ = nullptr;
};

}  // namespace

const kiln_backend* DriverBackend() {
  static constexpr kiln_backend kBackend = Implement<DriverLinker>({
      .name = "driver",
      .description = "the driver's linker; the last resort",
      .reads = KILN_FORMAT_PTX | KILN_FORMAT_OBJECT,
      .writes = KILN_FORMAT_CUBIN,
      .links = 1,
      .priority = 10,
      .traits = KILN_BACKEND_IS_LIBRARY,
  });
  return &kBackend;
}

}  // namespace kiln
