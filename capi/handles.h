// What the C API's handles hold, and how its functions turn results into them.
#pragma once

#include <algorithm>
#include <exception>

#include "kiln/capi/kiln.h"
#include "kiln/codegen/compiler.h"
#include "kiln/runtime/module.h"
#include "kiln/support/text.h"

struct kiln_error {
  kiln::Error value;
};
struct kiln_compiler {
  kiln::Compiler value;
};
struct kiln_artifact {
  kiln::Artifact value;
};
struct kiln_module {
  kiln::Module value;
};
struct kiln_kernel {
  kiln::Kernel value;
};
struct kiln_bundle {
  kiln::Bundle value;
  std::string file;
};
struct kiln_variable {
  kiln::Memory value;
};
struct kiln_prepared_launch {
  kiln::PreparedLaunch value;
};

namespace kiln {

// The barrier for exceptions. None of the `needed` pointers may be null.
template <class Body>
kiln_error* Call(const char* function, std::initializer_list<const void*> needed, Body body) {
  Status status;
  try {
    const bool is_complete = std::find(needed.begin(), needed.end(), nullptr) == needed.end();
    status = is_complete ? body() : Invalid("{} was given a null pointer", function);
  } catch (const std::exception& exception) {
    status = Error{ErrorCode::kSystem, exception.what()};
  }
  return status ? nullptr : new kiln_error{status.error()};
}

template <class Handle, class T>
Status Give(Result<T> result, Handle** handle) {
  *handle = nullptr;
  if (!result) return result.error();
  *handle = new Handle{std::move(*result)};
  return {};
}

inline Status GiveBundle(Result<Bundle> result, kiln_bundle** handle) {
  KILN_TRY(Give(std::move(result), handle));
  (*handle)->file = (*handle)->value.Serialize();
  return {};
}

}  // namespace kiln
