#include "kiln/runtime/capture.h"

#include <atomic>
#include <mutex>
#include <vector>

namespace kiln {
namespace {

constexpr int kRelaxedMode = 2;
constexpr unsigned kDestructorIsAsynchronous = 1;
constexpr unsigned kMoveReference = 1;

struct Released {
  // Never destroyed: the driver may call back during exit.
  static Released& Get() {
    static auto* const released = new Released;
    return *released;
  }

  void Add(std::shared_ptr<const void> owner) {
    const std::scoped_lock lock(mutex);
    owners.push_back(std::move(owner));
  }

  std::atomic<bool> has_seen_capture = false;
  std::mutex mutex;
  std::vector<std::shared_ptr<const void>> owners;
};

}  // namespace

OutsideCaptures::OutsideCaptures(const cu::Driver& driver) : driver_(driver), mode_(kRelaxedMode) {
  driver_.ThreadExchangeStreamCaptureMode(&mode_);
}

OutsideCaptures::~OutsideCaptures() { driver_.ThreadExchangeStreamCaptureMode(&mode_); }

void CallAndDelete(void* callback) {
  (*std::unique_ptr<std::function<void()>>(static_cast<std::function<void()>*>(callback)))();
}

Status Capture::WhenGraphIsGone(const cu::Driver& driver, std::function<void()> callback) const {
  // After a failure it is never called or freed, since the graph may still use what it guards.
  auto* const owned = new std::function(std::move(callback));
  cu::Handle object = nullptr;
  cu::Code code =
      driver.UserObjectCreate(&object, owned, CallAndDelete, 1, kDestructorIsAsynchronous);
  if (code == 0) code = driver.GraphRetainUserObject(graph, object, 1, kMoveReference);
  return driver.Check(code, "tie a resource to the graph that is being captured");
}

Status Capture::Hold(const cu::Driver& driver, std::shared_ptr<const void> owner) const {
  return WhenGraphIsGone(
      driver, [owner = std::move(owner)]() mutable { Released::Get().Add(std::move(owner)); });
}

void NoteCapture() { Released::Get().has_seen_capture = true; }

void ReleaseAfterCaptures(std::shared_ptr<const void> owner) {
  if (Released::Get().has_seen_capture) Released::Get().Add(std::move(owner));
}

void ReleaseWhatGraphsHeld(const cu::Driver& driver) {
  if (driver.IsForked()) return;
  std::vector<std::shared_ptr<const void>> owners;  // Destroyed after the lock is released.
  Released& released = Released::Get();
  const std::scoped_lock lock(released.mutex);
  released.has_seen_capture = false;
  owners.swap(released.owners);
}

}  // namespace kiln
