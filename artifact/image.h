// Tells what bytes are, and reads an image of any kind.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "kiln/artifact/artifact.h"

namespace kiln {

// By content. Nothing for CUDA source and for IR text, which have no signature.
std::optional<Format> SniffFormat(std::string_view bytes);

Result<Artifact::Contents> ReadImage(std::string image);

// "64x1x1"
std::string ToString(const Dim3& size);

// For support/wire.h.
void Fields(auto& archive, Dim3& v) { archive(v.x, v.y, v.z); }
void Fields(auto& archive, Parameter& v) { archive(v.offset, v.size); }
void Fields(auto& archive, LoweredName& v) { archive(v.expression, v.symbol); }
void Fields(auto& archive, KernelInfo& v) {
  archive(v.name, v.params, v.registers, v.shared_bytes, v.local_bytes, v.launch_bounds,
          v.bounds_are_required, v.cluster, v.grid_counts_clusters, v.types);
}
void Fields(auto& archive, Artifact::Contents& v) {
  archive(v.format, v.image, v.arch, v.kernels, v.names, v.route, v.log, v.policy);
}

}  // namespace kiln
