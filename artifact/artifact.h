// Public: what a compile gives and what the runtime loads.
#pragma once

#include <concepts>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "kiln/support/result.h"

namespace kiln {

// The values are those of the plugin interface and of the bundle file.
enum class Format : uint8_t {
  kCuda = 1,
  kIr = 2,  // LLVM or NVVM IR, as text or bitcode.
  kPtx = 4,
  kLtoIr = 8,
  kObject = 16,  // A relocatable cubin.
  kCubin = 32,
  kLibrary = 128,  // A fatbin, a host object or a static archive, as an input of a link.
};

// "CUDA source", "PTX", ...
KILN_API const char* FormatName(Format format);

struct Dim3 {
  // Implicit, so that `.grid = 128` works. A size that is negative or past 32 bits becomes too
  // large for any launch instead of wrapping.
  template <std::integral X = int, std::integral Y = int, std::integral Z = int>
  constexpr Dim3(X x = 1, Y y = 1, Z z = 1) : x(Clamp(x)), y(Clamp(y)), z(Clamp(z)) {}
  constexpr uint64_t volume() const { return uint64_t{x} * y * z; }
  bool operator==(const Dim3&) const = default;

  uint32_t x, y, z;

 private:
  static constexpr uint32_t Clamp(uint64_t size) {
    return size > UINT32_MAX ? UINT32_MAX : static_cast<uint32_t>(size);
  }
};

struct Parameter {
  uint32_t offset = 0;
  uint32_t size = 0;
  bool operator==(const Parameter&) const = default;
};

// What a parameter holds. `Parameter::size` gives its width.
enum class ParameterType : uint8_t {
  kUnknown,
  kPointer,
  kBool,
  kSigned,
  kUnsigned,
  kInteger,  // As PTX knows it: of either sign, and with 8 bytes perhaps a pointer.
  kFloat,    // A half, a float or a double.
  kBfloat16,
  kStruct,
};

// "pointer", "signed", "float", ...
KILN_API const char* ParameterTypeName(ParameterType type);

// Read from the image alone. PTX has no registers, shared or local bytes yet: they are 0.
struct KernelInfo {
  std::string name;
  std::vector<Parameter> params;
  uint32_t registers = 0;
  uint32_t shared_bytes = 0;  // The kernel's own static bytes, without what the driver reserves.
  uint32_t local_bytes = 0;   // Stack and spills, a thread.
  std::optional<Dim3> launch_bounds;
  bool bounds_are_required = false;   // `.reqntid`: no other block will do.
  std::optional<Dim3> cluster;        // From `__cluster_dims__`.
  bool grid_counts_clusters = false;  // `__block_size__`: a launch's grid is in clusters.
  // One for each parameter, from the mangled name and from the PTX that the kernel was made of.
  std::vector<ParameterType> types;

  // It leaves out the types, so that a compiled cubin equals the same cubin read from a file.
  KILN_API bool operator==(const KernelInfo& other) const;
};

// A name expression such as "fill<float, 4>" and the symbol that it became.
struct LoweredName {
  std::string expression;
  std::string symbol;
};

enum class CacheStatus : uint8_t { kOff, kMiss, kHit };

// An immutable image with its facts. Copies are cheap and share the bytes.
class KILN_API Artifact {
 public:
  struct Contents {
    Format format = Format::kCubin;
    std::string image;
    std::string arch;
    std::vector<KernelInfo> kernels;  // Sorted by name.
    std::vector<LoweredName> names;
    std::vector<std::string> route;
    std::string log;
    std::string policy;
  };

  // Reads a cubin, PTX or LTO IR from anywhere. Damage that the reader meets is kCorrupt.
  static Result<Artifact> Parse(std::string image);

  explicit Artifact(std::shared_ptr<const Contents> contents, CacheStatus cache = CacheStatus::kOff,
                    std::vector<std::string> warnings = {})
      : contents_(std::move(contents)), cache_(cache), warnings_(std::move(warnings)) {}

  Format format() const { return contents_->format; }
  const std::string& image() const { return contents_->image; }
  // "sm_90a" for a cubin, "compute_90a" for PTX.
  const std::string& arch() const { return contents_->arch; }
  const std::vector<KernelInfo>& kernels() const { return contents_->kernels; }
  // By symbol, by a name expression of the source, or by a C++ name such as "ops::fill" or "fill".
  // Null if it is absent or if several kernels have that C++ name.
  const KernelInfo* FindKernel(std::string_view name) const;
  // The symbol of a name expression; any other name comes back unchanged.
  std::string_view Symbol(std::string_view name) const;

  // The backends that made it, in order.
  const std::vector<std::string>& route() const { return contents_->route; }
  // What the compilers said. A cache hit repeats it.
  const std::string& log() const { return contents_->log; }
  // What Kiln has to say: options that had no effect, trouble with the cache. Show these.
  const std::vector<std::string>& warnings() const { return warnings_; }
  CacheStatus cache() const { return cache_; }
  const Contents& contents() const { return *contents_; }

 private:
  std::shared_ptr<const Contents> contents_;
  CacheStatus cache_;
  std::vector<std::string> warnings_;
};

}  // namespace kiln
