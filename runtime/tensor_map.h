// Public: descriptors for the Tensor Memory Accelerator, without <cuda.h>.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "kiln/support/result.h"

namespace kiln {

// Every list has the innermost, contiguous dimension first.
struct TensorMapSpec {
  // The values of these three are the driver's.
  enum class Element : uint8_t {
    kUint8,
    kUint16,
    kUint32,
    kInt32,
    kUint64,
    kInt64,
    kFloat16,
    kFloat32,
    kFloat64,
    kBfloat16,
    kFloat32Ftz,
    kTfloat32,
    kTfloat32Ftz,
  };
  enum class Swizzle : uint8_t { kNone, k32Bytes, k64Bytes, k128Bytes };
  enum class L2Promotion : uint8_t { kNone, k64Bytes, k128Bytes, k256Bytes };

  Element element = Element::kFloat32;
  void* data = nullptr;         // A device pointer.
  std::vector<uint64_t> shape;  // In elements.
  std::vector<uint32_t> box;    // The tile that one copy moves, in elements.
  std::vector<uint64_t>
      strides;                  // In bytes, from the second dimension on. Empty for a dense tensor.
  std::vector<uint32_t> steps;  // Take every n-th element. Empty for all.
  Swizzle swizzle = Swizzle::kNone;
  L2Promotion l2_promotion = L2Promotion::kNone;
  bool fill_with_nan = false;  // Out of bounds, in place of zero.
};

// The bytes of a CUtensorMap. Pass it by value to a `const __grid_constant__ CUtensorMap`
// parameter.
struct KILN_API TensorMap {
  // The error names the rule that the spec breaks.
  static Result<TensorMap> Tiled(const TensorMapSpec& spec);

  alignas(128) std::array<uint64_t, 16> opaque;
};

}  // namespace kiln
