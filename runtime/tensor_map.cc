#include "kiln/runtime/tensor_map.h"

#include "kiln/support/driver.h"
#include "kiln/support/text.h"

namespace kiln {
namespace {

constexpr std::array<uint64_t, 13> kElementBytes = {1, 2, 4, 4, 8, 8, 2, 4, 8, 2, 4, 4, 4};

// The driver answers any of these mistakes with a bare CUDA_ERROR_INVALID_VALUE.
Status CompleteAndCheck(TensorMapSpec& spec) {
  const size_t rank = spec.shape.size();
  if (rank < 1 || rank > 5) return Invalid("it has {} dimensions, not 1 to 5", rank);
  if (static_cast<size_t>(spec.element) >= kElementBytes.size())
    return Invalid("its element is unknown");
  const uint64_t element = kElementBytes[static_cast<size_t>(spec.element)];
  if (spec.steps.empty()) spec.steps.assign(rank, 1);
  if (spec.strides.empty()) {
    for (size_t i = 0; i + 1 < rank; ++i) {
      spec.strides.push_back((i == 0 ? element : spec.strides.back()) * spec.shape[i]);
    }
  }
  if (spec.box.size() != rank || spec.steps.size() != rank || spec.strides.size() != rank - 1) {
    return Invalid("a shape of {} dimensions needs a box and steps of {} and strides of {}", rank,
                   rank, rank - 1);
  }
  if (spec.data == nullptr || reinterpret_cast<uintptr_t>(spec.data) % 16 != 0) {
    return Invalid("its data is null or not aligned to 16 bytes");
  }
  for (size_t i = 0; i < rank; ++i) {
    if (spec.shape[i] < 1 || spec.shape[i] > uint64_t{1} << 32) {
      return Invalid("shape[{}] is {}, not 1 to 2^32", i, spec.shape[i]);
    }
    if (spec.box[i] < 1 || spec.box[i] > 256)
      return Invalid("box[{}] is {}, not 1 to 256", i, spec.box[i]);
    if (spec.steps[i] < 1 || spec.steps[i] > 8)
      return Invalid("steps[{}] is {}, not 1 to 8", i, spec.steps[i]);
    if (i > 0 && (spec.strides[i - 1] % 16 != 0 || spec.strides[i - 1] >= uint64_t{1} << 40)) {
      return Invalid("the stride of dimension {} is {} bytes, not a multiple of 16 below 2^40", i,
                     spec.strides[i - 1]);
    }
  }
  const uint64_t row = spec.box[0] * element;
  const uint64_t span = uint64_t{16} << (static_cast<int>(spec.swizzle) & 3);
  if (row % 16 != 0) return Invalid("a row of the box has {} bytes, not a multiple of 16", row);
  if (spec.swizzle != TensorMapSpec::Swizzle::kNone && row > span) {
    return Invalid("a row of the box has {} bytes, more than its swizzle of {}", row, span);
  }
  if (spec.fill_with_nan && spec.element < TensorMapSpec::Element::kFloat16) {
    return Invalid("integers cannot be filled with NaN");
  }
  return {};
}

}  // namespace

Result<TensorMap> TensorMap::Tiled(const TensorMapSpec& spec) {
  TensorMapSpec full = spec;
  if (const Status status = CompleteAndCheck(full); !status) {
    return Invalid("cannot make the tensor map: {}", status.error().message);
  }
  KILN_TRY(const cu::Driver* driver, cu::Driver::Get());
  KILN_TRY(driver->EnsureContext());
  full.strides.push_back(0);  // The driver wants a pointer even for one dimension.
  TensorMap map = {};
  const cu::Code code = driver->TensorMapEncodeTiled(
      &map, static_cast<int>(full.element), full.shape.size(), full.data, full.shape.data(),
      full.strides.data(), full.box.data(), full.steps.data(), /*interleave=*/0,
      static_cast<int>(full.swizzle), static_cast<int>(full.l2_promotion),
      static_cast<int>(full.fill_with_nan));
  KILN_TRY(driver->Check(code, "make the tensor map"));
  return map;
}

}  // namespace kiln
