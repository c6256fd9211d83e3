#include "dlpack.h"

#include <mutex>
#include <unordered_map>

#include "kiln/runtime/device.h"

namespace kiln::python {
namespace {

struct ManagedTensor {
  nb::dlpack::dltensor tensor;
  void* context;
  void (*deleter)(ManagedTensor*);
};

struct VersionedTensor {
  uint32_t major, minor;
  void* context;
  void (*deleter)(VersionedTensor*);
  uint64_t flags;
  nb::dlpack::dltensor tensor;
};

constexpr uint64_t kIsCopy = 2;  // Among the flags.

// Renaming the capsule makes its tensor ours to delete.
template <class Managed>
nb::object Consume(nb::handle capsule, Managed* managed, const char* used_name) {
  PyCapsule_SetName(capsule.ptr(), used_name);
  return nb::capsule(managed, [](void* pointer) noexcept {
    auto* const owned = static_cast<Managed*>(pointer);
    if (owned->deleter == nullptr) return;
    // It may free device memory. By DLPack's rules, a deleter that needs the GIL takes it.
    const ReleasedGil released;
    SleepIfExiting([&] { owned->deleter(owned); });
  });
}

// The driver's threads must not wait for the GIL, so they hand finished objects to Python's.
class Finished {
 public:
  // Call it first with the GIL. It is never destroyed, since the driver may call back during exit.
  static Finished& Get() {
    static Finished* finished = nullptr;
    if (finished == nullptr) {
      finished = new Finished;
      nb::module_::import_("atexit").attr("register")(nb::cpp_function([] {
        const std::scoped_lock lock(finished->mutex_);
        finished->is_exiting_ = true;
      }));
    }
    return *finished;
  }

  void Add(const std::vector<PyObject*>& objects) {
    const std::scoped_lock lock(mutex_);
    objects_.insert(objects_.end(), objects.begin(), objects.end());
    if (is_exiting_ || is_scheduled_) return;
    const auto release = [](void*) {
      Get().Release();
      return 0;
    };
    is_scheduled_ = Py_AddPendingCall(release, nullptr) == 0;
  }

  // Needs the GIL.
  void Release() {
    std::vector<PyObject*> objects;
    {
      const std::scoped_lock lock(mutex_);
      objects.swap(objects_);
      is_scheduled_ = false;
    }
    for (PyObject* object : objects) Py_DecRef(object);
  }

 private:
  std::mutex mutex_;
  std::vector<PyObject*> objects_;
  bool is_scheduled_ = false;
  bool is_exiting_ = false;
};

nb::object CallExport(nb::handle array, Stream stream, bool is_on_host) {
  using nb::literals::operator""_a;
  // DLPack calls the legacy default stream 1.
  const uintptr_t waiter = std::max<uintptr_t>(reinterpret_cast<uintptr_t>(stream), 1);
  const nb::dict keywords;
  if (!is_on_host) keywords["stream"] = waiter;
  const nb::object export_to = array.attr("__dlpack__");
  try {
    return export_to("max_version"_a = nb::make_tuple(1, 0), **keywords);
  } catch (const nb::python_error& error) {
    // The specification has a consumer try again like this, for producers from before version 1.
    if (!error.matches(PyExc_TypeError)) throw;
  }
  return export_to(**keywords);
}

}  // namespace

// Each type is looked at once, and kept alive.
const Exchange* Exchange::LookUp(nb::handle type) {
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

Result<Export> Export::From(nb::handle array, Stream stream, bool is_on_host) {
  const nb::object capsule = CallExport(array, stream, is_on_host);
  if (PyCapsule_IsValid(capsule.ptr(), "dltensor") != 0) {
    auto* managed = static_cast<ManagedTensor*>(PyCapsule_GetPointer(capsule.ptr(), "dltensor"));
    return Export{managed->tensor, Consume(capsule, managed, "used_dltensor")};
  }
  if (PyCapsule_IsValid(capsule.ptr(), "dltensor_versioned") == 0) {
    return Error{ErrorCode::kInvalidArgument,
                 "has a __dlpack__ that gives no unused DLPack capsule"};
  }
  auto* managed =
      static_cast<VersionedTensor*>(PyCapsule_GetPointer(capsule.ptr(), "dltensor_versioned"));
  nb::object owner = Consume(capsule, managed, "used_dltensor_versioned");
  if (managed->major != 1) {
    return Error{ErrorCode::kInvalidArgument,
                 "is of DLPack " + std::to_string(managed->major) + ", and Kiln reads version 1"};
  }
  if ((managed->flags & kIsCopy) != 0) {
    return Error{ErrorCode::kInvalidArgument,
                 "is exported as a copy, so a kernel's writes would be lost"};
  }
  return Export{managed->tensor, std::move(owner)};
}

void KeepUntilDone(Stream stream, std::vector<nb::object> objects) {
  Finished& finished = Finished::Get();
  // Python runs pending calls only on its main thread, which may be busy elsewhere.
  finished.Release();
  std::vector<PyObject*> owned;
  owned.reserve(objects.size());
  for (nb::object& object : objects) owned.push_back(object.release().ptr());
  UnwrapWithoutGil([&] { return WhenDone(stream, [&finished, owned] { finished.Add(owned); }); });
}

}  // namespace kiln::python
