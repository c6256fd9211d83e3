// A call's target and options, and its wait.
#pragma once

#include <optional>

#include "bindings.h"
#include "kiln/codegen/compiler.h"

namespace kiln::python {

// In the file system's encoding.
std::string PathOf(nb::handle path);

// None leaves an option unset.
void AddOptions(const nb::dict& given, const char* origin, Options& options);

// What `_compiler.py` hands over with each call.
class CallOptions {
 public:
  explicit CallOptions(const nb::tuple& request);

  // A signal handler's exception stops the compile, and is raised in its place.
  template <class Work>
  auto Run(Work work) {
    const std::stop_source stop;
    std::optional<nb::python_error> interrupt;
    options.stop = stop.get_token();
    auto result = [&] {
      ReleasedGil gil;
      options.on_wait = [&] {
        gil.Holding([&] {
          if (interrupt || PyErr_CheckSignals() == 0) return;
          interrupt.emplace();
          stop.request_stop();
        });
      };
      return work();
    }();
    if (interrupt) throw std::move(*interrupt);
    return result;
  }

  Target target;
  CompileOptions options;
};

}  // namespace kiln::python
