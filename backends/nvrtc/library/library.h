// libnvrtc, and one call of it.
#pragma once

#include <functional>
#include <mutex>
#include <string>
#include <vector>

#include "kiln/backends/common/step.h"
#include "kiln/support/hash.h"
#include "kiln/support/shared_library.h"

namespace kiln::nvrtc {

struct Program {
  struct Header {
    std::string name;
    std::string text;
  };

  std::string name;
  std::string source;
  std::vector<Header> headers;
  Strings name_expressions;
  Strings flags;
  uint32_t output_format = KILN_FORMAT_CUBIN;
  bool keep_ptx = false;
};

struct Compiled {
  bool ok = false;
  bool bad_flag = false;
  bool made_pch = false;
  // It lacked memory or could not open a file that is there, so another try may end differently.
  bool met_trouble = false;
  bool is_plain = false;  // It is of one direct call, with no precompiled preamble.
  std::string log;
  std::string output;
  std::string ptx;  // With `keep_ptx`.
  Strings lowered_names;
  Strings files_read;
  Strings notes;      // For `kiln explain`: each shortcut that was taken, or why it was not.
  Strings shortcuts;  // Texts of KILN_REPORT_SHORTCUT_TAKEN.
};

// Reports what `Library::Compile` tells of a file.
void ReportFile(const Step& step, const std::string& path, int descriptor);

class Library {
 public:
  StepStatus Load(const Step& step);

  // Calls `on_file` for each file that NVRTC opens or looks for, before it reads it. The descriptor
  // is -1 for a file that is absent.
  using FileObserver = std::function<void(const std::string& path, int descriptor)>;
  Compiled Compile(const Program& program, const FileObserver& on_file) const;
  bool Accepts(const std::string& flag) const;
  // NVRTC 12.9 and 13.0 accept --restrict and ignore it.
  bool ObeysRestrict() const;

  int version() const { return version_; }  // 1300 for 13.0.
  bool sees_files() const { return sees_files_; }
  bool has_minimal() const { return version_ >= 1204; }
  bool has_pch() const { return pch_status_ != nullptr; }
  // Whether Kiln's tests have compared the shortcuts with this version, or a later one.
  bool is_known() const { return version_ <= 1305; }
  // No known version defines __COUNTER__.
  bool may_have_counter() const { return !is_known(); }
  // A precompiled header holds pointers, so it works only in a process where this is the same.
  const Digest& addresses() const { return addresses_; }
  // Empty if every worker has the same addresses.
  const std::string& why_not_placed() const { return why_not_placed_; }
  // The declarations that NVRTC reads before every source, among other text of its builtins.
  const std::string& BuiltinHeader() const;

 private:
  // Loads the library and its builtins, and reserves its heap.
  Result<SharedLibrary> Place(const Step& step, const std::string& path);

  struct Getter {
    int (*size)(void*, size_t*) = nullptr;
    int (*copy)(void*, char*) = nullptr;
    std::string From(void* program) const;
  };

  int (*create_)(void**, const char*, const char*, int, const char* const*,
                 const char* const*) = nullptr;
  int (*destroy_)(void**) = nullptr;
  int (*compile_)(void*, int, const char* const*) = nullptr;
  int (*add_name_)(void*, const char*) = nullptr;
  int (*lowered_name_)(void*, const char*, const char**) = nullptr;
  const char* (*error_text_)(int) = nullptr;
  int (*pch_status_)(void*) = nullptr;
  Getter log_, ptx_, cubin_, lto_ir_;
  Strings builtins_;
  mutable std::once_flag header_is_read_;
  mutable std::string builtin_header_;
  Digest addresses_;
  std::string why_not_placed_;
  int version_ = 0;
  bool sees_files_ = false;
};

}  // namespace kiln::nvrtc
