#include "kiln/support/shared_library.h"

#include <dlfcn.h>
#include <link.h>

#include "kiln/support/file.h"

namespace kiln {

Result<SharedLibrary> SharedLibrary::Open(const std::string& path) {
  void* handle = dlopen(path.c_str(), RTLD_LAZY | RTLD_LOCAL | RTLD_NODELETE);
  if (handle == nullptr) return Fail(ErrorCode::kNotFound, "cannot load {}", dlerror());
  return SharedLibrary(handle, path);
}

void* SharedLibrary::Find(const char* symbol) const { return dlsym(handle_, symbol); }

Strings LoadedLibraries() {
  Strings paths;
  const auto add = [](dl_phdr_info* info, size_t, void* list) {
    static_cast<Strings*>(list)->emplace_back(info->dlpi_name);
    return 0;
  };
  dl_iterate_phdr(add, &paths);
  return paths;
}

std::string ThisModulePath() {
  Dl_info info = {};
  void* map = nullptr;
  dladdr1(reinterpret_cast<void*>(&ThisModulePath), &info, &map, RTLD_DL_LINKMAP);
  const bool is_library = map != nullptr && static_cast<link_map*>(map)->l_name[0] != '\0';
  return RealPath(is_library ? info.dli_fname : "/proc/self/exe");
}

}  // namespace kiln
