#include "kiln/artifact/artifact.h"

#include <tuple>

#include "kiln/artifact/image.h"
#include "kiln/artifact/kernel_names.h"

namespace kiln {

const char* FormatName(Format format) {
  switch (format) {
    case Format::kCuda:
      return "CUDA source";
    case Format::kIr:
      return "IR";
    case Format::kPtx:
      return "PTX";
    case Format::kLtoIr:
      return "LTO IR";
    case Format::kObject:
      return "relocatable cubin";
    case Format::kCubin:
      return "cubin";
    case Format::kLibrary:
      return "device library";
  }
  return "prepared IR";
}

bool KernelInfo::operator==(const KernelInfo& other) const {
  const auto facts = [](const KernelInfo& k) {
    return std::tie(k.name, k.params, k.registers, k.shared_bytes, k.local_bytes, k.launch_bounds,
                    k.bounds_are_required, k.cluster, k.grid_counts_clusters);
  };
  return facts(*this) == facts(other);
}

Result<Artifact> Artifact::Parse(std::string image) {
  KILN_TRY(Contents contents, ReadImage(std::move(image)));
  return Artifact(std::make_shared<const Contents>(std::move(contents)));
}

std::string_view Artifact::Symbol(std::string_view name) const {
  for (const LoweredName& lowered : contents_->names) {
    if (lowered.expression == name) return lowered.symbol;
  }
  return name;
}

const KernelInfo* Artifact::FindKernel(std::string_view name) const {
  if (const KernelInfo* kernel = FindBySymbol(kernels(), Symbol(name))) return kernel;
  const std::vector<const KernelInfo*> found = FindByCppName(kernels(), name);
  return found.size() == 1 ? found[0] : nullptr;
}

}  // namespace kiln
