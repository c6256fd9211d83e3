// Libraries that load at run time.
#pragma once

#include <string>
#include <vector>

#include "kiln/support/result.h"

namespace kiln {

// A library stays loaded for good: vendor libraries do not survive being unloaded.
class SharedLibrary {
 public:
  static Result<SharedLibrary> Open(const std::string& path);

  // Null if the library lacks the symbol.
  void* Find(const char* symbol) const;

  template <class Function>
  bool Bind(Function*& function, const char* symbol) const {
    function = reinterpret_cast<Function*>(Find(symbol));
    return function != nullptr;
  }

  template <class Function>
  Status Require(Function*& function, const char* symbol) const {
    if (Bind(function, symbol)) return {};
    return Error{ErrorCode::kUnsupported, path_ + " lacks the symbol " + symbol};
  }

  void* handle() const { return handle_; }

 private:
  SharedLibrary(void* handle, std::string path) : handle_(handle), path_(std::move(path)) {}

  void* handle_;
  std::string path_;
};

// The paths of the libraries that this process has loaded.
std::vector<std::string> LoadedLibraries();

// The program or library that holds Kiln's code, with links resolved.
std::string ThisModulePath();

}  // namespace kiln
