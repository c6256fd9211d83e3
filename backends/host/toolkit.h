// Finds NVIDIA's compilers. It lists folders, and loads none of them.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "kiln/support/cuda_version.h"
#include "kiln/support/environment.h"
#include "kiln/support/hash.h"
#include "kiln/support/text.h"

namespace kiln {

// All parts come from one installation, since versions do not mix.
struct Toolkit {
  struct Part {
    std::string name;  // As `kiln_step::tool` names them.
    Strings paths;
    void Fields(auto& archive) { archive(name, paths); }
  };

  std::string root;  // Empty if none was found.
  std::vector<Part> parts;
  Strings empty_homes;  // Those of CUDA_HOME and CUDA_PATH that were tried and hold no toolkit.

  // Takes `named` if it is not empty. Else CUDA_HOME or CUDA_PATH; else the first with NVRTC and
  // headers among: the folder of nvcc on PATH, /usr/local/cuda and its kin, NVIDIA's wheels (in
  // `hints`, a virtualenv or Python's own packages), conda, /usr. One whose cubins the driver can
  // load comes before one whose cubins it cannot.
  using DriverVersion = std::function<int()>;
  static Toolkit Find(const std::string& named, const Environment& environment,
                      const Strings& hints,
                      const DriverVersion& driver_version = InstalledDriverVersion);

  // The installation that holds the file `path`, which becomes its `part`: "nvrtc" or "nvcc".
  static Toolkit Around(const std::string& part, const std::string& path);
  // Whether this is a toolkit's folder of headers, or the folder of CCCL in one.
  static bool IsIncludeFolder(const std::string& folder);

  void Set(const std::string& name, Strings paths);
  // 13000 for CUDA 13.0, by the names of its files. 0 if they do not tell.
  int Version() const;
  const Strings& Paths(std::string_view name) const;
  void Fields(auto& archive) { archive(root, parts); }
};

// A digest for each part of the toolkit, for Kiln's own `programs` and for the `plugins`, by a name
// for messages. They are equal wherever the same files lie. It reads all of a plugin, and a few KiB
// of the rest, which are large and change only with a release.
std::map<std::string, Digest> Fingerprints(const Toolkit& toolkit, const Strings& programs,
                                           const Strings& plugins);

}  // namespace kiln
