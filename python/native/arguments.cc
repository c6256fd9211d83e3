#include "arguments.h"

#include "kiln/runtime/device.h"
#include "kiln/runtime/tensor_map.h"

namespace kiln::python {
namespace {

// Both DLPack and the CUDA Array Interface call the legacy default stream 1.
uintptr_t NumberOf(Stream stream) {
  return std::max<uintptr_t>(reinterpret_cast<uintptr_t>(stream), 1);
}

nb::bytes BytesAt(nb::handle address, size_t size) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  return nb::bytes(reinterpret_cast<const char*>(nb::cast<uintptr_t>(address)), size);
}

}  // namespace

KernelArguments::KernelArguments(const KernelInfo& kernel, std::span<PyObject* const> values,
                                 StreamChoice& stream, size_t first)
    : kernel_(kernel),
      first_(first),
      stream_(stream),
      count_(values.size()),
      list_(count_),
      bits_(count_) {
  if (first + count_ > kernel.params.size()) {
    std::fill_n(&list_[0], count_, Argument());
    return;  // The launch says what is wrong.
  }
  for (size_t i = 0; i < count_; ++i) {
    if (TakeIfCommon(i, values[i])) continue;
    TakeRest(values, i);
    break;
  }
}

[[gnu::always_inline]] inline bool KernelArguments::TakeIfCommon(size_t index, nb::handle value) {
  const size_t size = kernel_.params[first_ + index].size;
  list_[index] = {&bits_[index], size};
  if (PyLong_CheckExact(value.ptr())) {
    if (!ToBitsIfSmall(value, TypeOf(index), size, bits_[index])) TakeNumber(index, value);
  } else if (PyFloat_CheckExact(value.ptr())) {
    TakeNumber(index, value);
  } else if (value.is_none()) {
    TakePointer(index, 0);
  } else {
    return TakeByExchange(index, value);
  }
  return true;
}

[[gnu::noinline]] void KernelArguments::TakeRest(std::span<PyObject* const> values, size_t start) {
  std::vector<size_t> others;
  for (size_t i = start; i < count_; ++i) {
    const nb::handle value = values[i];
    if (i > start && TakeIfCommon(i, value)) continue;
    if (PyLong_Check(value.ptr())) {  // A bool, or a member of an IntEnum.
      TakeNumber(i, value);
    } else if (!TakeOfKnownLibrary(i, value) && !TakeTensorMap(i, value) &&
               !TakeOtherNumber(i, value)) {
      others.push_back(i);
    }
  }
  // Their producers must be told the stream, so these come once it is known.
  for (const size_t i : others) {
    if (!TakeByDlpack(i, values[i]) && !TakeByArrayInterface(i, values[i]))
      TakeFromHost(i, values[i]);
  }
}

ParameterType KernelArguments::TypeOf(size_t index) const {
  return first_ + index < kernel_.types.size() ? kernel_.types[first_ + index]
                                               : ParameterType::kUnknown;
}

inline void KernelArguments::CheckDevice(size_t index, int device) {
  if (!device_) device_ = Device::CurrentOrdinal();
  if (device != *device_) RefuseDevice(index, device);
}

void KernelArguments::RefuseDevice(size_t index, int device) const {
  Refuse(index, "is on device " + std::to_string(device) + ", and the current one is " +
                    std::to_string(Device::CurrentOrdinal()) +
                    "; switch to it, or for peer access pass its address");
}

void KernelArguments::Refuse(size_t index, std::string_view why) const {
  Raise({ErrorCode::kInvalidArgument, "cannot launch " + kernel_.name + ": argument " +
                                          std::to_string(first_ + index) + " " + std::string(why)});
}

void KernelArguments::TakeNumber(size_t index, nb::handle number) {
  const Result<Bits> bits = ToBits(number, TypeOf(index), list_[index].size);
  if (!bits) Refuse(index, bits.error().message);
  bits_[index] = *bits;
}

[[gnu::always_inline]] inline void KernelArguments::TakePointer(size_t index, uintptr_t address) {
  if (TypeOf(index) == ParameterType::kFloat && list_[index].size == sizeof(address)) {
    Refuse(index, "is a pointer, and the parameter is a double");
  }
  bits_[index] = {address, 0};
  list_[index].size = sizeof(address);
}

void KernelArguments::TakeBytes(size_t index, nb::object bytes) {
  const std::string_view view = BytesOf(bytes);
  list_[index] = {view.data(), view.size()};
  copies_.push_back(std::move(bytes));
}

bool KernelArguments::PassesByValue(size_t index, size_t bytes) const {
  return bytes == list_[index].size &&
         (TypeOf(index) == ParameterType::kStruct ||
          (TypeOf(index) == ParameterType::kUnknown && bytes != sizeof(void*)));
}

inline bool KernelArguments::TakeByExchange(size_t index, nb::handle array) {
  const Exchange* exchange = Exchange::Of(array.type());
  if (exchange == nullptr) return false;
  nb::dlpack::dltensor tensor;
  if (exchange->describe(array.ptr(), &tensor) != 0) nb::raise_python_error();
  if (tensor.device.device_type != nb::device::cuda::value) return false;
  CheckDevice(index, tensor.device.device_id);
  stream_.Follow(*exchange, tensor.device.device_id);
  TakePointer(index, AddressOf(tensor));
  return true;
}

bool KernelArguments::TakeOfKnownLibrary(size_t index, nb::handle array) {
  if (nb::isinstance<PythonMemory>(array)) {
    TakePointer(index, reinterpret_cast<uintptr_t>(nb::cast<const PythonMemory&>(array).data()));
    return true;
  }
  if (const nb::handle torch = LibraryOf(array, "torch", "Tensor")) {
    if (nb::cast<bool>(array.attr("is_cuda"))) {
      CheckDevice(index, nb::cast<int>(array.attr("get_device")()));
      stream_.Follow(torch, "current_stream");
    } else if (nb::cast<bool>(array.attr("is_cpu")) &&
               PassesByValue(index, nb::cast<size_t>(array.attr("nbytes")))) {
      const nb::object dense = array.attr("contiguous")();
      TakeBytes(index, BytesAt(dense.attr("data_ptr")(), list_[index].size));
      return true;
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
  stream_.Follow(cupy, "get_current_stream");
  TakePointer(index, nb::cast<uintptr_t>(memory.attr("ptr")));
  return true;
}

bool KernelArguments::TakeTensorMap(size_t index, nb::handle map) {
  if (!nb::isinstance<nb::bytes>(map) || !nb::hasattr(map, "_exports")) return false;
  const nb::object array = map.attr("_array");
  const nb::handle torch = LibraryOf(array, "torch", "Tensor");
  if (const Exchange* exchange = Exchange::Of(array.type()); exchange != nullptr && torch) {
    stream_.Follow(*exchange, Device::CurrentOrdinal());
  }
  if (torch) stream_.Follow(torch, "current_stream");
  if (const nb::handle cupy = LibraryOf(array, "cupy", "ndarray"))
    stream_.Follow(cupy, "get_current_stream");
  if (nb::len(nb::getattr(map, "_exports")) > 0) exports_.push_back(nb::borrow(map));
  TakeBytes(index, nb::borrow(map));
  return true;
}

bool KernelArguments::TakeOtherNumber(size_t index, nb::handle value) {
  const nb::object number = AsPlainNumber(value);
  if (!number.is_valid()) return false;
  const ParameterType type = TypeOf(index);
  const nb::object bytes = nb::getattr(value, "nbytes", nb::none());
  const bool has_the_size = bytes.equal(nb::int_(list_[index].size));
  if (type == ParameterType::kStruct && PyFloat_Check(number.ptr()) && !bytes.is_none() &&
      bytes < nb::int_(list_[index].size)) {
    Refuse(index, "is a float of fewer bytes than the parameter, which is a struct");
  }
  // NumPy has no bfloat16, so programs pass its bits as a uint16.
  const bool is_bits = type == ParameterType::kBfloat16 && LibraryOf(value, "numpy", "uint16");
  if (has_the_size &&
      (type == ParameterType::kUnknown || type == ParameterType::kStruct || is_bits)) {
    TakeBytes(index, value.attr("tobytes")());
  } else {
    TakeNumber(index, number);
  }
  return true;
}

bool KernelArguments::TakeByDlpack(size_t index, nb::handle array) {
  if (!nb::hasattr(array, "__dlpack_device__")) return false;
  const int device = DeviceTypeOf(array);
  const bool is_on_host = device == nb::device::cuda_host::value;
  if (!IsGpuMemory(device) && !is_on_host) return false;
  Result<Export> exported = Export::From(array, stream_.Get(), is_on_host);
  if (!exported) Refuse(index, exported.error().message);
  if (device == nb::device::cuda::value) CheckDevice(index, exported->tensor.device.device_id);
  TakePointer(index, AddressOf(exported->tensor));
  exports_.push_back(std::move(exported->owner));
  return true;
}

bool KernelArguments::TakeByArrayInterface(size_t index, nb::handle array) {
  if (!nb::hasattr(array, "__cuda_array_interface__")) return false;
  const nb::object description = array.attr("__cuda_array_interface__");
  if (!description.attr("get")("mask").is_none()) {
    Refuse(index,
           "is a masked array, and a kernel would not see the mask; pass data and mask apart");
  }
  // The producer may name a stream on which the data is still being written.
  const nb::object busy = description.attr("get")("stream");
  if (!busy.is_none() && NumberOf(ToStream(busy)) != NumberOf(stream_.Get())) {
    Stream stream = ToStream(busy);
    UnwrapWithoutGil([&] { return Synchronize(stream); });
  }
  TakePointer(index, nb::cast<uintptr_t>(description["data"][0]));
  return true;
}

void KernelArguments::TakeFromHost(size_t index, nb::handle value) {
  if (LibraryOf(value, "cuda.bindings.driver", "CUtensorMap_st")) {
    return TakeBytes(index, BytesAt(value.attr("getPtr")(), sizeof(TensorMap)));
  }
  const bool is_array = nb::hasattr(value, "__dlpack_device__") &&
                        nb::cast<int>(nb::getattr(value, "ndim", nb::int_(1))) > 0;
  const bool is_buffer = PyObject_CheckBuffer(value.ptr()) != 0;
  if (is_array && !(is_buffer && PassesByValue(index, nb::cast<size_t>(nb::getattr(
                                                          value, "nbytes", nb::int_(0)))))) {
    Refuse(index, "is an array that is not on a GPU");
  }
  if (!is_buffer) {
    Refuse(index, std::string("is a ") + nb::inst_name(value).c_str() +
                      "; pass an array, a number, None, or a struct's bytes");
  }
  TakeBytes(index, FromPython([&] { return PyBytes_FromObject(value.ptr()); }));
}

}  // namespace kiln::python
