#include "arguments.h"

#include <nanobind/ndarray.h>

#include <cstring>
#include <unordered_map>

#include "kiln/runtime/device.h"

namespace kiln::python {
namespace {

// DLPack 1.3's table of C functions, which spares a launch all calls through Python.
struct Exchange {
  uint32_t major, minor;
  const Exchange* previous;
  std::array<void*, 3> unused;
  int (*describe)(PyObject* array, nb::dlpack::dltensor* out);
  int (*current_stream)(int device_type, int32_t device, void** out);
};

// Null if the type has none. Each type is looked at once, and kept alive.
const Exchange* ExchangeOf(nb::handle type) {
  static auto* const known = new std::unordered_map<PyObject*, const Exchange*>;
  const auto [entry, is_new] = known->try_emplace(type.ptr(), nullptr);
  if (!is_new) return entry->second;
  const nb::object capsule = nb::getattr(type.inc_ref(), "__dlpack_c_exchange_api__", nb::none());
  if (PyCapsule_IsValid(capsule.ptr(), "dlpack_exchange_api") == 0) return nullptr;
  const auto* table =
      static_cast<const Exchange*>(PyCapsule_GetPointer(capsule.ptr(), "dlpack_exchange_api"));
  if (table->major != 1 || table->describe == nullptr) return nullptr;
  return (*known)[type.ptr()] = table;
}

// The library, if the value is of its class. Whoever holds one has imported it.
nb::handle LibraryOf(nb::handle value, const char* library, const char* type) {
  const nb::handle module = PyDict_GetItemString(PyImport_GetModuleDict(), library);
  return module.is_valid() && nb::isinstance(value, nb::getattr(module, type)) ? module
                                                                               : nb::handle();
}

Stream StreamAt(nb::handle address) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  return reinterpret_cast<Stream>(nb::cast<uintptr_t>(address));
}

Stream ToStream(nb::handle stream) {
  if (nb::isinstance<nb::int_>(stream)) return StreamAt(stream);
  if (nb::hasattr(stream, "__cuda_stream__")) return StreamAt(stream.attr("__cuda_stream__")()[1]);
  for (const char* name : {"cuda_stream", "ptr"}) {
    if (nb::hasattr(stream, name)) return StreamAt(stream.attr(name));
  }
  nb::raise_type_error("a stream is an address, or one of torch, CuPy or cuda.core, not %s",
                       nb::inst_name(stream).c_str());
}

}  // namespace

KernelArguments::KernelArguments(const KernelInfo& kernel, std::span<PyObject* const> values,
                                 nb::handle stream)
    : kernel_(kernel), list_(values.size(), &memory_), words_(values.size(), &memory_) {
  if (!stream.is_none()) stream_ = ToStream(stream);
  if (values.size() != kernel.params.size()) return;  // The launch says what is wrong.

  std::vector<size_t> others;
  for (size_t i = 0; i < list_.size(); ++i) {
    const nb::handle value = values[i];
    list_[i] = {&words_[i], kernel.params[i].size};
    if (PyLong_Check(value.ptr())) {
      TakeInteger(i, value);
    } else if (PyFloat_CheckExact(value.ptr())) {
      TakeFloat(i, PyFloat_AsDouble(value.ptr()));
    } else if (value.is_none()) {
      TakePointer(i, 0);
    } else if (!TakeByExchange(i, value) && !TakeOfKnownLibrary(i, value)) {
      others.push_back(i);
    }
  }
  // DLPack must be told the stream, so these come once it is known.
  for (const size_t i : others) TakeOther(i, values[i]);
}

void KernelArguments::CheckDevice(size_t index, int device) {
  if (!device_) device_ = Device::CurrentOrdinal();
  if (device == *device_) return;
  Refuse(index, "is on device " + std::to_string(device) + ", and the current one is " +
                    std::to_string(*device_) +
                    "; switch to it, or for peer access pass its address");
}

void KernelArguments::Refuse(size_t index, const std::string& why) const {
  Raise({ErrorCode::kInvalidArgument,
         "cannot launch " + kernel_.name + ": argument " + std::to_string(index) + " " + why});
}

void KernelArguments::TakeInteger(size_t index, nb::handle value) {
  const size_t bits = 8 * list_[index].size;
  int overflow = 0;
  const int64_t number = PyLong_AsLongLongAndOverflow(value.ptr(), &overflow);
  words_[index] = number;
  bool fits = overflow == 0 && bits <= 64 &&
              (bits == 64 || (number >= -(int64_t{1} << (bits - 1)) && (number >> bits) <= 0));
  if (overflow > 0 && bits == 64) fits = nb::try_cast(value, words_[index]);
  if (!fits) Refuse(index, "is an int that is no integer of " + std::to_string(bits) + " bits");
}

void KernelArguments::TakeFloat(size_t index, double value) {
  const size_t size = list_[index].size;
  const auto single = static_cast<float>(value);
  if (size == sizeof(single)) {
    std::memcpy(&words_[index], &single, size);
  } else if (size == sizeof(value)) {
    std::memcpy(&words_[index], &value, size);
  } else {
    // Two bytes may be a half or a bfloat16.
    Refuse(index, "is a float, and the parameter has " + std::to_string(size) +
                      " bytes; pass a typed scalar such as numpy.float16");
  }
}

void KernelArguments::TakePointer(size_t index, uintptr_t address) {
  words_[index] = address;
  list_[index].size = sizeof(address);
}

bool KernelArguments::TakeByExchange(size_t index, nb::handle array) {
  const Exchange* exchange = ExchangeOf(array.type());
  if (exchange == nullptr) return false;
  nb::dlpack::dltensor tensor;
  if (exchange->describe(array.ptr(), &tensor) != 0) nb::raise_python_error();
  if (tensor.device.device_type != nb::device::cuda::value) return false;
  CheckDevice(index, tensor.device.device_id);
  if (!stream_) {
    void* stream = nullptr;
    if (exchange->current_stream(tensor.device.device_type, tensor.device.device_id, &stream) != 0)
      nb::raise_python_error();
    stream_ = static_cast<Stream>(stream);
  }
  TakePointer(index, reinterpret_cast<uintptr_t>(tensor.data) + tensor.byte_offset);
  return true;
}

bool KernelArguments::TakeOfKnownLibrary(size_t index, nb::handle array) {
  if (const nb::handle torch = LibraryOf(array, "torch", "Tensor")) {
    if (nb::cast<bool>(array.attr("is_cuda"))) {
      CheckDevice(index, nb::cast<int>(array.attr("get_device")()));
      if (!stream_) stream_ = ToStream(torch.attr("cuda").attr("current_stream")());
    } else if (!nb::cast<bool>(array.attr("is_pinned")())) {
      Refuse(index, "is a tensor that is not on a GPU");
    }
    TakePointer(index, nb::cast<uintptr_t>(array.attr("data_ptr")()));
    return true;
  }
  const nb::handle cupy = LibraryOf(array, "cupy", "ndarray");
  if (!cupy) return false;
  const nb::object memory = array.attr("data");
  CheckDevice(index, nb::cast<int>(memory.attr("device_id")));
  if (!stream_) stream_ = StreamAt(cupy.attr("cuda").attr("get_current_stream")().attr("ptr"));
  TakePointer(index, nb::cast<uintptr_t>(memory.attr("ptr")));
  return true;
}

void KernelArguments::TakeOther(size_t index, nb::handle value) {
  using nb::literals::operator""_a;
  const bool has_dlpack = nb::hasattr(value, "__dlpack_device__");
  const int device = has_dlpack ? nb::cast<int>(nb::int_(value.attr("__dlpack_device__")()[0])) : 0;
  if (device == nb::device::cuda::value || device == nb::device::cuda_managed::value ||
      device == nb::device::cuda_host::value) {
    // The producer makes this stream wait for its work. DLPack calls the default stream 1.
    const uintptr_t waiter = std::max<uintptr_t>(reinterpret_cast<uintptr_t>(stream()), 1);
    const nb::object export_to = value.attr("__dlpack__");
    const nb::object capsule =
        device == nb::device::cuda_host::value ? export_to() : export_to("stream"_a = waiter);
    const auto array = nb::cast<nb::ndarray<nb::ro>>(capsule);
    if (device == nb::device::cuda::value) CheckDevice(index, array.device_id());
    return TakePointer(index, reinterpret_cast<uintptr_t>(array.data()));
  }
  if (nb::hasattr(value, "__cuda_array_interface__")) {
    const nb::object description = value.attr("__cuda_array_interface__");
    // The producer may name a stream on which the data is still being written.
    const nb::object busy = description.attr("get")("stream");
    if (!busy.is_none() && StreamAt(busy) != stream()) Unwrap(Synchronize(StreamAt(busy)));
    return TakePointer(index, nb::cast<uintptr_t>(description["data"][0]));
  }
  if (has_dlpack && nb::cast<int>(nb::getattr(value, "ndim", nb::int_(1))) > 0) {
    Refuse(index, "is an array that is not on a GPU");
  }
  if (PyObject_CheckBuffer(value.ptr()) == 0) {
    Refuse(index, std::string("is a ") + nb::inst_name(value).c_str() +
                      "; pass an array, a number, None, or a struct's bytes");
  }
  // A NumPy scalar, a ctypes value or bytes: passed by value, as it is.
  kept_.push_back(nb::steal(PyBytes_FromObject(value.ptr())));
  if (!kept_.back().is_valid()) nb::raise_python_error();
  const std::string_view bytes = BytesOf(kept_.back());
  list_[index] = {bytes.data(), bytes.size()};
}

}  // namespace kiln::python
