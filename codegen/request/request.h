// The engine's only input. A call of Compiler and a program's call of a vendor's tool both become a
// Request, so they are merged, cached, judged and logged by the same code.
#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "kiln/codegen/compiler.h"
#include "kiln/codegen/job/job.h"

namespace kiln {

// The vendor's tool that a program would have called by itself. Kiln's own calls leave it empty.
struct Toolchain {
  std::string backend;  // The one that runs this tool.
  std::string path;     // Of the library or program. If it is empty, Kiln looks for a toolkit.
  // NVRTC looks for no header by itself, so its toolkit has only the folders that the call names.
  std::optional<Strings> include_folders;
  // Variables that take effect in this call, although the backend withholds them from Kiln's own.
  Strings passed_variables;

  void Fields(auto& archive) { archive(backend, path, include_folders, passed_variables); }
};

// What all the requests of one program have in common. An engine serves one Host.
struct Host {
  CompilerConfig config;  // The lower layers: kiln.toml, the environment and the host's defaults.
  Toolchain toolchain;
  std::string folder;  // What paths in the environment are relative to; empty leaves them relative.
};

// The settings that one call adds to those of its host.
struct Layers {
  Options defaults;  // The lowest layer, which also holds the flags of a program's own call.
  Options target;
  Options call;
  std::string folder;  // What paths in `target` and `call` are relative to, as in `Host`.
};

// Copies of a list share its sources.
class SourceList {
 public:
  SourceList() = default;
  explicit SourceList(std::vector<Source> sources)
      : owned_(std::make_shared<const std::vector<Source>>(std::move(sources))), view_(*owned_) {}
  // For a caller who keeps the sources until the request has ended, and so spares a hit the copy.
  static SourceList Borrow(std::span<const Source> sources) {
    SourceList list;
    list.view_ = sources;
    return list;
  }

  std::span<const Source> view() const { return view_; }

 private:
  std::shared_ptr<const std::vector<Source>> owned_;
  std::span<const Source> view_;
};

struct Request {
  std::shared_ptr<const Host> host;
  SourceList sources;
  Goal goal;  // An empty arch stands for the policy's, or else for the current device's.
  Layers layers;
  std::string folder;  // The caller's working folder. Empty for that of the calling thread.
  std::vector<SettledOption> settled;
};

// Who waits for a request. Nothing here changes its result.
struct Caller {
  Deadline deadline = {.start = Deadline::Clock::now()};  // The policy gives the timeout.
  // For the log. Both are 0 for the calling thread itself.
  int64_t process = 0;
  int64_t thread = 0;
  // It fills the cache from a recording, so a miss is what it is for.
  bool is_warming = false;
  bool is_logged = true;  // If not, its rules are not reported at the end of the run either.
};

}  // namespace kiln
