#include "kiln/artifact/artifact.h"

#include <algorithm>

#include "kiln/artifact/image.h"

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
  }
  return "prepared IR";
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
  const std::string_view symbol = Symbol(name);
  const auto found = std::partition_point(kernels().begin(), kernels().end(),
                                          [&](const KernelInfo& k) { return k.name < symbol; });
  return found != kernels().end() && found->name == symbol ? &*found : nullptr;
}

}  // namespace kiln
