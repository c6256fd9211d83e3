// One request in a recording: what the program asked for, before any policy of the user's. It holds
// nothing that a release of Kiln derives, so a later release can read it.
//
// Its encoding is a released format. A change needs a new `kRecordingVersion`, and a way to read
// this one.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "kiln/codegen/job/public_fields.h"
#include "kiln/support/environment.h"
#include "kiln/support/hash.h"
#include "kiln/support/text.h"

namespace kiln {

struct RecordedRequest {
  // A file that the program may have generated. Its bytes are a frame of their own.
  struct File {
    std::string path;
    Digest content;
    void Fields(auto& archive) { archive(path, content); }
  };

  // A program's call of a vendor's tool. For a call of Kiln's own API, the tool is empty.
  std::string tool;  // The name of its backend, such as "nvrtc".
  std::string tool_path;
  Strings arguments;
  Environment variables;  // Those that the tool acts on.
  bool is_from_hook = false;
  bool wants_ptx = false;  // Beside the cubin.

  // A call of Kiln's own API.
  std::string arch;
  bool arch_is_of_device = false;
  std::optional<Format> output;
  bool is_link = false;
  std::string toolkit;
  Options compiler_defaults;
  Options compiler_options;

  // Both.
  std::vector<Source> sources;
  bool tvm_variables = false;
  Options defaults;
  Options target;
  Options options;
  std::string folder;
  Strings roots;            // The folders that it names, and that existed.
  Strings toolkit_folders;  // Those of the roots that held a toolkit's headers.
  std::vector<File> files;
  double seconds = 0;  // That it took to compile.

  // For messages.
  std::string Name() const;

  void Fields(auto& archive) {
    archive(tool, tool_path, arguments, variables, is_from_hook, wants_ptx, arch, arch_is_of_device,
            output, is_link, toolkit, compiler_defaults, compiler_options, sources, tvm_variables,
            defaults, target, options, folder, roots, toolkit_folders, files, seconds);
  }
};

// Calls `visit` with each list of options.
void ForEachLayer(auto& request, const auto& visit) {
  for (auto* layer : {&request.compiler_defaults, &request.compiler_options, &request.defaults,
                      &request.target, &request.options}) {
    visit(*layer);
  }
}

}  // namespace kiln
