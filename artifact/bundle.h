// Public: kernels for several devices in one file, to ship them ahead of time.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "kiln/artifact/artifact.h"

namespace kiln {

// Holds one or more modules, which are loaded apart. A module has one image for each of its archs.
class KILN_API Bundle {
 public:
  // One module, from final cubins and PTX, at most one an arch.
  static Result<Bundle> Create(std::vector<Artifact> images);
  // The modules of all the `parts`, each with its own images and policy. Those that have the same
  // kernels for different devices become one module. Any other kernel that is there twice is an
  // error.
  static Result<Bundle> Join(std::span<const Bundle> parts);
  // The same, with each artifact as a part.
  static Result<Bundle> Join(std::span<const Artifact> parts);
  // Reads a bundle file. A fatbin, a cubin or PTX is read as a bundle of what it holds.
  static Result<Bundle> Parse(std::string_view bytes);
  static Result<Bundle> FromFile(const std::string& path);

  // The file that docs/bundles.md describes. Equal images give equal bytes.
  std::string Serialize() const;

  // The best image for a device of compute capability 9.0, given as 90: the newest cubin that runs
  // there, an `a` or `f` one before a plain one; else the newest such PTX. With several modules,
  // ask each of `modules()` instead.
  Result<Artifact> Select(int capability) const;

  // Each module as a bundle of its own.
  std::vector<Bundle> modules() const;
  // Those of all the modules, in their order.
  const std::vector<Artifact>& images() const { return images_; }
  // "name = value" lines of the options that made the first image.
  const std::string& policy() const { return images_.front().contents().policy; }

 private:
  explicit Bundle(const std::vector<std::vector<Artifact>>& modules);

  std::vector<Artifact> images_;
  std::vector<size_t> image_counts_;  // For each module.
};

}  // namespace kiln
