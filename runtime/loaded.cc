#include "kiln/runtime/loaded.h"

#include <algorithm>
#include <array>

#include "kiln/artifact/cubin.h"
#include "kiln/artifact/ptx.h"
#include "kiln/artifact/ptx_merge.h"
#include "kiln/artifact/signature.h"
#include "kiln/support/cuda_version.h"
#include "kiln/support/text.h"

namespace kiln {
namespace {

constexpr int kErrorLogOption = 5;
constexpr int kErrorLogSizeOption = 6;
constexpr int kBinaryIsPreservedOption = 1;

Result<cu::Handle> LoadPtx(const cu::Driver& driver, const std::string& text) {
  KILN_TRY(const Ptx ptx, ReadPtx(text));
  const std::string newest = NewestPtxVersion(driver.version);
  if (IsLaterVersion(ptx.version, newest)) {
    return Fail(ErrorCode::kUnsupported,
                "the PTX has version {}, and this driver (CUDA {}) reads up to {}; compile it to "
                "a cubin with Kiln, or update the driver",
                ptx.version, CudaVersionText(driver.version), newest);
  }
  cu::Handle library = nullptr;
  cu::Handle module = nullptr;
  cu::Code code =
      driver.LibraryLoadData(&library, text.c_str(), nullptr, nullptr, 0, nullptr, nullptr, 0);
  // Loading is lazy, and a mistake in the PTX should show now.
  if (code == 0) code = driver.LibraryGetModule(&module, library);
  if (code == 0) return library;
  if (library != nullptr) driver.LibraryUnload(library);

  // A library would keep writing to a log, so only this failed load gets one.
  std::string log(16 << 10, '\0');
  std::array keys = {kErrorLogOption, kErrorLogSizeOption};
  // NOLINTNEXTLINE(performance-no-int-to-ptr): the driver takes a number in place of a pointer.
  std::array<void*, 2> values = {log.data(), reinterpret_cast<void*>(log.size() - 1)};
  if (driver.LibraryLoadData(&library, text.c_str(), keys.data(), values.data(), keys.size(),
                             nullptr, nullptr, 0) == 0) {
    driver.LibraryGetModule(&module, library);
    driver.LibraryUnload(library);
  }
  Error error = driver.Explain(code, "load the PTX");
  if (log[0] != '\0') error.message += Fmt("\n{}", log.c_str());
  return error;
}

// The driver's own words for a cubin that is too new say nothing of versions.
Error LoadFailure(const cu::Driver& driver, cu::Code code, std::string_view action,
                  std::string_view image) {
  Error error = driver.Explain(code, action);
  if (const Status fits = CheckDriverLoads(driver.version, ToolkitVersionOf(image)); !fits) {
    error.message += "; " + fits.error().message;
  }
  return error;
}

Result<cu::Handle> LoadCubin(const cu::Driver& driver, const std::string& cubin) {
  // The bytes outlive the library, so the driver need not copy them.
  int key = kBinaryIsPreservedOption;
  void* value = reinterpret_cast<void*>(1);  // NOLINT(performance-no-int-to-ptr)
  cu::Handle library = nullptr;
  const cu::Code code =
      driver.LibraryLoadData(&library, cubin.data(), nullptr, nullptr, 0, &key, &value, 1);
  if (code != 0) return LoadFailure(driver, code, "load the cubin", cubin);
  return library;
}

// A device's properties never change, and asking for them all costs more than a load.
Result<Device> CurrentDevice(const cu::Driver& driver) {
  thread_local std::optional<Device> last;
  if (!last || last->ordinal != driver.CurrentDevice()) {
    KILN_TRY(last, Device::Current());
  }
  return *last;
}

// PTX may be for an older arch than the device's, on which aligned parameters lie elsewhere.
Status PlaceParameters(const Artifact& ptx, KernelOnDevice& kernel) {
  constexpr uint32_t kAlwaysAligned = 16;
  const auto may_move = [](const Parameter& param) { return param.size > kAlwaysAligned; };
  if (std::ranges::none_of(kernel.info.params, may_move)) return {};
  KILN_TRY(const Ptx on_device, ReadPtx(ptx.image(), kernel.device.capability));
  for (const Ptx::Entry& entry : on_device.entries) {
    if (entry.info.name == kernel.info.name) kernel.info.params = entry.info.params;
  }
  return {};
}

// A variable is looked for in each module of a bundle. The driver is asked only where it may be,
// since compute-sanitizer counts every failed call as an error.
bool MayDefine(const Artifact& image, std::string_view name) {
  std::optional<std::vector<Symbol>> symbols;
  if (image.format() == Format::kPtx) {
    symbols = SymbolsOfPtx(image.image());
  } else if (Result<Cubin> cubin = ReadCubin(image.image())) {
    symbols = std::move(cubin->symbols);
  }
  return !symbols || std::ranges::find(*symbols, name, &Symbol::name) != symbols->end();
}

}  // namespace

LoadedModule::~LoadedModule() {
  if (driver_.IsForked()) return;
  // The driver reads the images' bytes until they are unloaded.
  const auto unload = [driver = &driver_](const std::deque<Image>* images) {
    const OutsideCaptures outside(*driver);
    for (const Image& image : *images) driver->LibraryUnload(image.library);
    delete images;
  };
  auto images = std::make_unique<std::deque<Image>>(std::move(images_));
  ReleaseAfterCaptures({images.release(), unload});
}

Result<const LoadedModule::Image*> LoadedModule::Current() {
  // Checked before the lock, which a thread of the parent may have held at the fork.
  if (driver_.IsForked()) return driver_.Explain(cu::kNotInitialized, "use the module");
  KILN_TRY(driver_.EnsureContext());
  KILN_TRY(const Device device, CurrentDevice(driver_));
  KILN_TRY(Artifact artifact, bundle_.Select(device.capability));
  const std::scoped_lock lock(mutex_);
  for (const Image& image : images_) {
    if (image.artifact.arch() == artifact.arch()) return &image;
  }
  const OutsideCaptures outside(driver_);
  const bool is_ptx = artifact.format() == Format::kPtx;
  KILN_TRY(const cu::Handle library, (is_ptx ? LoadPtx : LoadCubin)(driver_, artifact.image()));
  images_.push_back({std::move(artifact), library});
  return &images_.back();
}

Result<std::span<std::byte>> LoadedModule::FindVariable(std::string_view name) {
  KILN_TRY(const Image* image, Current());
  const std::string symbol(image->artifact.Symbol(name));
  void* data = nullptr;
  size_t size = 0;
  const cu::Code code = MayDefine(image->artifact, symbol)
                            ? driver_.LibraryGetGlobal(&data, &size, image->library, symbol.c_str())
                            : cu::kNotFound;
  if (code == cu::kNotFound)
    return Fail(ErrorCode::kNotFound, "the module has no variable {}", name);
  KILN_TRY(driver_.Check(code, "find the variable " + symbol));
  return std::span(static_cast<std::byte*>(data), size);
}

LoadedKernel::~LoadedKernel() {
  for (const Binding* binding = bindings_; binding != nullptr;) {
    delete std::exchange(binding, binding->next);
  }
}

const KernelInfo& LoadedKernel::info() const {
  const Binding* binding = bindings_;
  while (binding->next != nullptr) binding = binding->next;
  return binding->kernel.info;
}

Result<const Binding*> LoadedKernel::Bind(Stream stream) {
  if (driver_.IsForked()) return driver_.Explain(cu::kNotInitialized, "launch " + name_);
  KILN_TRY(driver_.EnsureContext(stream));
  if (const Binding* known = Find()) return known;

  KILN_TRY(const LoadedModule::Image* image, module_->Current());
  const KernelInfo* info = image->artifact.FindKernel(name_);
  if (info == nullptr) {
    return Fail(ErrorCode::kNotFound, "the module has no kernel {} for {}", name_,
                image->artifact.arch());
  }
  auto binding = std::make_unique<Binding>();
  binding->kernel.info = *info;
  KILN_TRY(binding->kernel.device, CurrentDevice(driver_));
  if (signature_) KILN_TRY(ApplySignature(*signature_, binding->kernel.info));
  binding->library = image->library;
  cu::Code code = driver_.CtxGetId(nullptr, &binding->context_id);
  if (code == 0)
    code = driver_.LibraryGetKernel(&binding->handle, image->library, info->name.c_str());
  if (code == 0) code = driver_.KernelGetFunction(&binding->function, binding->handle);
  if (code != 0)
    return LoadFailure(driver_, code, "load the kernel " + name_, image->artifact.image());
  const auto get = [&](cu::FunctionAttribute attribute) {
    int value = 0;
    driver_.FuncGetAttribute(&value, attribute, binding->function);
    return static_cast<uint32_t>(value);
  };
  binding->kernel.max_threads = get(cu::kFunctionMaxThreads);
  if (image->artifact.format() == Format::kPtx) {
    KILN_TRY(PlaceParameters(image->artifact, binding->kernel));
    binding->kernel.info.registers = get(cu::kRegisters);
    binding->kernel.info.shared_bytes = get(cu::kStaticShared);
  }
  // Two threads may both add one for a context, which does no harm.
  binding->next = bindings_;
  while (!bindings_.compare_exchange_weak(binding->next, binding.get())) {
  }
  return binding.release();
}

}  // namespace kiln
