// Keeps a host's stream captures, and the graphs that come of them, intact.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>

#include "kiln/support/driver.h"

namespace kiln {

// While a capture is under way, the driver ends it with an error if any thread frees memory,
// unloads code or waits. For as long as this lives, such calls of this thread leave captures alone.
class OutsideCaptures {
 public:
  explicit OutsideCaptures(const cu::Driver& driver);
  OutsideCaptures(const OutsideCaptures&) = delete;
  OutsideCaptures& operator=(const OutsideCaptures&) = delete;
  ~OutsideCaptures();

 private:
  const cu::Driver& driver_;
  int mode_;
};

// Unloading code spoils a capture in any mode under compute-sanitizer, so it waits for captures to
// end. The driver cannot list them, and a stream that Kiln has seen may since have been destroyed.
// So a capture that Kiln has seen counts as under way until the next `ReleaseWhatGraphsHeld`.
void NoteCapture();
// Lets go of `owner` at once, unless a capture counts as under way.
void ReleaseAfterCaptures(std::shared_ptr<const void> owner);
// Called where a host loads, allocates or waits, which it seldom does during a capture.
void ReleaseWhatGraphsHeld(const cu::Driver& driver);

struct Capture {
  // Nothing unless the stream is being captured.
  static std::optional<Capture> Of(const cu::Driver& driver, cu::Stream stream) {
    constexpr int kActive = 1;
    int status = 0;
    Capture capture;
    // The legacy default stream cannot be captured.
    if (stream == nullptr) return std::nullopt;
    driver.StreamGetCaptureInfo(stream, &status, &capture.id, &capture.graph, nullptr, nullptr);
    if (status != kActive) return std::nullopt;
    NoteCapture();
    return capture;
  }

  // Calls `callback` once the graph and all its copies are gone and their launches have ended. That
  // is on a thread of the driver's, which must not call CUDA.
  Status WhenGraphIsGone(const cu::Driver& driver, std::function<void()> callback) const;
  // Holds `owner` until then. It is let go by the next `ReleaseWhatGraphsHeld`.
  [[gnu::noinline]] Status Hold(const cu::Driver& driver, std::shared_ptr<const void> owner) const;

  uint64_t id = 0;  // Never used twice in a process.
  cu::Handle graph = nullptr;
};

// For the driver's callbacks. Takes a `std::function<void()>` that was made with `new`.
void CallAndDelete(void* callback);

}  // namespace kiln
