#include "arguments.h"

#include <nanobind/ndarray.h>

#include <cstring>

namespace kiln::python {
namespace {

// Looked up once, since a launch has a few hundred nanoseconds to spare. Never freed.
struct Names {
  nb::handle data_ptr = PyUnicode_InternFromString("data_ptr");
  nb::handle get_device = PyUnicode_InternFromString("get_device");
  nb::handle data = PyUnicode_InternFromString("data");
  nb::handle ptr = PyUnicode_InternFromString("ptr");
  nb::handle torch_tensor, torch_stream, cupy_array, cupy_stream;
};

Names& Known() {
  static Names names;
  return names;
}

bool IsA(nb::handle value, nb::handle type) {
  return type.is_valid() &&
         PyObject_TypeCheck(value.ptr(), reinterpret_cast<PyTypeObject*>(type.ptr()));
}

// Kiln imports neither library: whoever holds one of their arrays has done so.
void FindArrayLibraries() {
  Names& known = Known();
  const auto modules = nb::borrow<nb::dict>(PyImport_GetModuleDict());
  if (!known.torch_tensor.is_valid() && modules.contains("torch")) {
    const nb::object torch = modules["torch"];
    known.torch_stream =
        nb::getattr(torch.attr("_C"), "_cuda_getCurrentRawStream", nb::none()).release();
    known.torch_tensor = nb::getattr(torch, "Tensor").release();
  }
  if (!known.cupy_array.is_valid() && modules.contains("cupy")) {
    const nb::object cupy = modules["cupy"];
    known.cupy_stream = nb::getattr(cupy.attr("cuda"), "get_current_stream").release();
    known.cupy_array = nb::getattr(cupy, "ndarray").release();
  }
}

Stream StreamAt(nb::handle address) {
  return reinterpret_cast<Stream>(
      nb::cast<uintptr_t>(address));  // NOLINT(performance-no-int-to-ptr)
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

KernelArguments::KernelArguments(const KernelInfo& kernel, const nb::tuple& values,
                                 nb::handle stream)
    : kernel_(kernel), list_(values.size()), words_(values.size()) {
  if (!stream.is_none()) stream_ = ToStream(stream);
  if (values.size() != kernel.params.size()) return;  // The launch says what is wrong.

  std::vector<size_t> others;
  for (size_t i = 0; i < list_.size(); ++i) {
    const nb::handle value = PyTuple_GET_ITEM(values.ptr(), i);
    list_[i] = {&words_[i], kernel.params[i].size};
    if (PyLong_Check(value.ptr())) {
      TakeInteger(i, value);
    } else if (PyFloat_CheckExact(value.ptr())) {
      TakeFloat(i, PyFloat_AS_DOUBLE(value.ptr()));
    } else if (value.is_none()) {
      TakePointer(i, 0);
    } else {
      if (!IsA(value, Known().torch_tensor) && !IsA(value, Known().cupy_array))
        FindArrayLibraries();
      if (IsA(value, Known().torch_tensor)) {
        TakeTorch(i, value);
      } else if (IsA(value, Known().cupy_array)) {
        TakeCupy(i, value);
      } else {
        others.push_back(i);
      }
    }
  }
  // DLPack must be told the stream, so these come once it is known.
  for (const size_t i : others) TakeOther(i, values[i]);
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

void KernelArguments::TakeTorch(size_t index, nb::handle tensor) {
  const Names& known = Known();
  if (!nb::cast<bool>(tensor.attr("is_cuda"))) {
    if (!nb::cast<bool>(tensor.attr("is_pinned")()))
      Refuse(index, "is a tensor that is not on a GPU");
  } else if (!stream_) {
    stream_ = StreamAt(known.torch_stream(tensor.attr(known.get_device)()));
  }
  TakePointer(index, nb::cast<uintptr_t>(tensor.attr(known.data_ptr)()));
}

void KernelArguments::TakeCupy(size_t index, nb::handle array) {
  const Names& known = Known();
  if (!stream_) stream_ = StreamAt(known.cupy_stream().attr(known.ptr));
  TakePointer(index, nb::cast<uintptr_t>(array.attr(known.data).attr(known.ptr)));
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
    return TakePointer(index, reinterpret_cast<uintptr_t>(array.data()));
  }
  if (nb::hasattr(value, "__cuda_array_interface__")) {
    return TakePointer(index,
                       nb::cast<uintptr_t>(value.attr("__cuda_array_interface__")["data"][0]));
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
