#include "streams.h"

namespace kiln::python {
namespace {

Stream StreamAt(nb::handle address) {
  uintptr_t number = 0;
  if (!nb::try_cast(address, number)) {
    RaiseWrongType("a stream's address is an int that is not negative", address);
  }
  return reinterpret_cast<Stream>(number);  // NOLINT(performance-no-int-to-ptr)
}

}  // namespace

Stream ToStream(nb::handle stream) {
  if (nb::isinstance<nb::int_>(stream)) return StreamAt(stream);
  if (nb::hasattr(stream, "__cuda_stream__")) return StreamAt(stream.attr("__cuda_stream__")()[1]);
  for (const char* name : {"cuda_stream", "ptr"}) {
    if (nb::hasattr(stream, name)) return StreamAt(stream.attr(name));
  }
  RaiseWrongType("a stream is an address, or one of torch, CuPy or cuda.core", stream);
}

void StreamChoice::Fix(nb::handle stream) {
  if (std::exchange(is_made_, true)) return;
  fixed_ = ToStream(stream);
  owner_ = nb::borrow(stream);
}

void StreamChoice::Follow(const Exchange& exchange, int device) {
  if (std::exchange(is_made_, true)) return;
  exchange_ = &exchange;
  device_ = device;
}

void StreamChoice::Follow(nb::handle library, const char* function) {
  if (!std::exchange(is_made_, true)) get_current_ = library.attr("cuda").attr(function);
}

Stream StreamChoice::Get() const {
  if (exchange_ == nullptr) return get_current_.is_valid() ? ToStream(get_current_()) : fixed_;
  void* stream = nullptr;
  if (exchange_->current_stream(nb::device::cuda::value, device_, &stream) != 0) {
    nb::raise_python_error();
  }
  return static_cast<Stream>(stream);
}

}  // namespace kiln::python
