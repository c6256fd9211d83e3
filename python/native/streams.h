// The stream that a launch goes to.
#pragma once

#include "dlpack.h"

namespace kiln::python {

// From an address, or from a stream of torch, CuPy or cuda.core.
Stream ToStream(nb::handle stream);

// A fixed stream, or whichever is current in an array's library at the time of a launch.
class StreamChoice {
 public:
  bool is_made() const { return is_made_; }

  // Only the first of these calls counts.
  void Fix(nb::handle stream);  // It keeps the object, which may own the stream.
  void Follow(const Exchange& exchange, int device);
  // `function` is that of the library's module `cuda` which gives its current stream.
  void Follow(nb::handle library, const char* function);

  // The legacy default stream if no choice is made.
  Stream Get() const;

 private:
  bool is_made_ = false;
  Stream fixed_ = nullptr;
  const Exchange* exchange_ = nullptr;
  int device_ = 0;
  nb::object owner_;
  nb::object get_current_;
};

}  // namespace kiln::python
