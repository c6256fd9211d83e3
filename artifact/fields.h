// For support/wire.h: the fields of an artifact.
#pragma once

#include "kiln/artifact/artifact.h"

namespace kiln {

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
