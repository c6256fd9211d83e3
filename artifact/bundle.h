// Public: images for several devices in one file, to ship kernels ahead of time.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "kiln/artifact/artifact.h"

namespace kiln {

class KILN_API Bundle {
 public:
  // Takes final cubins and PTX, at most one an arch.
  static Result<Bundle> Create(std::vector<Artifact> images);
  // Reads a bundle file. A fatbin, a cubin or PTX is read as a bundle of what it holds.
  static Result<Bundle> Parse(std::string_view bytes);
  static Result<Bundle> FromFile(const std::string& path);

  // The file that docs/bundles.md describes. Equal images give equal bytes.
  std::string Serialize() const;

  // The best image for a device of compute capability 9.0, given as 90: the newest cubin that runs
  // there, an `a` or `f` one before a plain one; else the newest such PTX.
  Result<Artifact> Select(int capability) const;

  const std::vector<Artifact>& images() const { return images_; }
  // "name = value" lines of the options that made the images.
  const std::string& policy() const { return images_.front().contents().policy; }

 private:
  explicit Bundle(std::vector<Artifact> images) : images_(std::move(images)) {}

  std::vector<Artifact> images_;
};

}  // namespace kiln
