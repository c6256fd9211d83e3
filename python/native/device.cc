// The device, its memory, and tensor maps.
#include "kiln/runtime/device.h"

#include <nanobind/stl/vector.h>

#include <cstring>

#include "arguments.h"
#include "kiln/runtime/tensor_map.h"

namespace kiln::python {
namespace {

using nb::literals::operator""_a;

void Write(const PythonMemory& memory, nb::handle data) {
  if (PyObject_CheckBuffer(data.ptr()) == 0) {
    RaiseWrongType("write() takes bytes or an array on the host, such as NumPy's", data);
  }
  const nb::object copy = FromPython([&] { return PyBytes_FromObject(data.ptr()); });
  const std::string_view bytes = BytesOf(copy);
  UnwrapWithoutGil([&] { return memory.Write(bytes.data(), bytes.size()); });
}

nb::object Read(const PythonMemory& memory) {
  nb::object bytes = FromPython(
      [&] { return PyBytes_FromStringAndSize(nullptr, static_cast<Py_ssize_t>(memory.size())); });
  char* const data = PyBytes_AsString(bytes.ptr());
  UnwrapWithoutGil([&] { return memory.Read(data, memory.size()); });
  return bytes;
}

uintptr_t AddressOfMemory(const PythonMemory& memory) {
  return reinterpret_cast<uintptr_t>(memory.data());
}

nb::dict ArrayInterface(const PythonMemory& memory) {
  nb::dict description;
  description["version"] = 3;
  description["shape"] = nb::make_tuple(memory.size());
  description["typestr"] = "|u1";
  description["data"] = nb::make_tuple(AddressOfMemory(memory), false);
  return description;
}

// The lists have the innermost dimension first. Returns the map, and what keeps the array alive.
nb::tuple EncodeTensorMap(nb::handle array, uint8_t element, std::vector<uint64_t> shape,
                          std::vector<uint32_t> box, std::vector<uint64_t> strides,
                          std::vector<uint32_t> steps, uint8_t swizzle, uint8_t l2_promotion,
                          bool fill_with_nan) {
  const KernelInfo one_pointer = {.name = "with a tensor map",
                                  .params = {{0, sizeof(void*)}},
                                  .types = {ParameterType::kPointer}};
  StreamChoice stream;
  PyObject* const pointer = array.ptr();
  KernelArguments argument(one_pointer, {&pointer, 1}, stream);
  if (argument.list()[0].size != sizeof(void*))
    RaiseWrongType("a tensor map is of an array or an address", array);
  void* data = nullptr;
  std::memcpy(static_cast<void*>(&data), argument.list()[0].data, sizeof(data));
  const TensorMap map = UnwrapWithoutGil([&] {
    return TensorMap::Tiled({static_cast<TensorMapSpec::Element>(element), data, std::move(shape),
                             std::move(box), std::move(strides), std::move(steps),
                             static_cast<TensorMapSpec::Swizzle>(swizzle),
                             static_cast<TensorMapSpec::L2Promotion>(l2_promotion), fill_with_nan});
  });
  return nb::make_tuple(nb::bytes(&map, sizeof(map)), argument.exports());
}

// In bytes. None if the array is dense.
nb::object StridesByDlpack(nb::handle array) {
  const bool is_on_host = !IsGpuMemory(DeviceTypeOf(array));
  const Result<Export> exported = Export::From(array, nullptr, is_on_host);
  if (!exported) Raise({ErrorCode::kInvalidArgument, "the array " + exported.error().message});
  const nb::dlpack::dltensor& tensor = exported->tensor;
  if (tensor.strides == nullptr) return nb::none();
  nb::list strides;
  for (int i = 0; i < tensor.ndim; ++i) {
    strides.append(tensor.strides[i] * tensor.dtype.bits * tensor.dtype.lanes / 8);
  }
  return strides;
}

}  // namespace

void BindDevice(nb::module_& module) {
  nb::class_<Device>(module, "Device")
      .def_static("current", [] { return UnwrapWithoutGil(Device::Current); })
      .def_ro("ordinal", &Device::ordinal)
      .def_ro("name", &Device::name)
      .def_ro("capability", &Device::capability)
      .def_ro("driver_version", &Device::driver_version)
      .def_ro("multiprocessors", &Device::multiprocessors)
      .def_ro("max_threads", &Device::max_threads)
      .def_ro("max_shared_bytes", &Device::max_shared_bytes)
      .def_ro("has_clusters", &Device::has_clusters)
      .def_ro("has_cooperative_launch", &Device::has_cooperative_launch);
  nb::class_<PythonMemory>(module, "Memory")
      .def(
          "__init__",
          [](PythonMemory* self, size_t size) {
            new (self) PythonMemory(UnwrapWithoutGil([&] { return Memory::Allocate(size); }));
          },
          "size"_a)
      .def_prop_ro("address", AddressOfMemory)
      .def_prop_ro("size", &Memory::size)
      .def_prop_ro("__cuda_array_interface__", ArrayInterface)
      .def("write", Write)
      .def("read", Read);
  module.def(
      "synchronize",
      [](nb::handle given) {
        Stream stream = given.is_none() ? nullptr : ToStream(given);
        UnwrapWithoutGil(
            [&] { return given.is_none() ? SynchronizeDevice() : Synchronize(stream); });
      },
      "stream"_a = nb::none());
  module.def("encode_tensor_map", EncodeTensorMap);
  module.def("strides_by_dlpack", StridesByDlpack);
}

}  // namespace kiln::python
