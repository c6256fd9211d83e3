// The driver's objects behind a Module and a Kernel.
#pragma once

#include <atomic>
#include <deque>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <string>

#include "kiln/artifact/bundle.h"
#include "kiln/runtime/capture.h"
#include "kiln/runtime/launch_checks.h"
#include "kiln/support/driver.h"

namespace kiln {

// Thread-safe.
class LoadedModule {
 public:
  // A library belongs to no context, so it outlives any that the host destroys.
  struct Image {
    Artifact artifact;
    cu::Handle library = nullptr;
  };

  LoadedModule(const cu::Driver& driver, Bundle bundle)
      : driver_(driver), bundle_(std::move(bundle)) {}
  LoadedModule(const LoadedModule&) = delete;
  LoadedModule& operator=(const LoadedModule&) = delete;
  ~LoadedModule();

  // The image for the current device. It lives as long as the module.
  Result<const Image*> Current();
  // In device memory, on the current device. kNotFound if the module has none of that name.
  Result<std::span<std::byte>> FindVariable(std::string_view name);
  // Whether this is the first call for the capture, or another has been asked about since.
  bool IsNewTo(const Capture& capture) { return last_capture_.exchange(capture.id) != capture.id; }

  const cu::Driver& driver() const { return driver_; }
  const Bundle& bundle() const { return bundle_; }

 private:
  const cu::Driver& driver_;
  const Bundle bundle_;  // Of one module.
  std::atomic<uint64_t> last_capture_ = UINT64_MAX;
  std::mutex mutex_;
  std::deque<Image> images_;
};

// A kernel in one context.
struct Binding {
  uint64_t context_id = 0;  // Unlike a context's address, never used twice.
  cu::Handle library = nullptr;
  cu::Handle handle = nullptr;  // The kernel in every context.
  cu::Handle function = nullptr;
  KernelOnDevice kernel;
  mutable std::atomic<bool> has_large_shared = false;
  mutable std::atomic<bool> has_large_cluster = false;
  const Binding* next = nullptr;
};

// Thread-safe.
class LoadedKernel {
 public:
  LoadedKernel(std::shared_ptr<LoadedModule> module, std::string name,
               std::optional<std::string> signature)
      : module_(std::move(module)),
        driver_(module_->driver()),
        name_(std::move(name)),
        signature_(std::move(signature)) {}
  LoadedKernel(const LoadedKernel&) = delete;
  LoadedKernel& operator=(const LoadedKernel&) = delete;
  ~LoadedKernel();

  // For the thread's context, if the kernel has run there. Takes no lock.
  const Binding* Find() const {
    uint64_t id = 0;
    cu::Handle context = nullptr;
    driver_.CtxGetCurrent(&context);
    if (context == nullptr || driver_.CtxGetId(context, &id) != 0) return nullptr;
    const Binding* binding = bindings_.load(std::memory_order_acquire);
    while (binding != nullptr && binding->context_id != id) binding = binding->next;
    return binding;
  }
  // Gives the thread a context if it has none. A binding lives as long as the kernel.
  [[gnu::noinline]] Result<const Binding*> Bind(Stream stream);

  // After a launch: if a capture has recorded it, the graph keeps the module loaded.
  Status StayLoadedForGraph(Stream stream) const {
    const std::optional<Capture> capture = Capture::Of(driver_, stream);
    return capture && module_->IsNewTo(*capture) ? capture->Hold(driver_, module_) : Status();
  }

  const std::shared_ptr<LoadedModule>& module() const { return module_; }
  const cu::Driver& driver() const { return driver_; }
  // That of the first binding.
  const KernelInfo& info() const;

 private:
  const std::shared_ptr<LoadedModule> module_;
  const cu::Driver& driver_;
  const std::string name_;
  const std::optional<std::string> signature_;
  std::atomic<const Binding*> bindings_ = nullptr;
};

}  // namespace kiln
