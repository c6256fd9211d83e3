// Jobs and facts as bytes, for workers and for the cache. Decoding damaged bytes fails.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "kiln/codegen/job/job.h"

namespace kiln {

// Raise it with any change to a struct that workers or cache entries carry.
inline constexpr uint32_t kEncodingVersion = 9;

// A job together with what it points to.
struct ReceivedJob {
  std::vector<Source> sources;
  std::vector<Setting> settings;
  Job job;
};

std::string EncodeJob(const Job& job);
[[nodiscard]] bool DecodeJob(std::string_view bytes, ReceivedJob& received);

std::string EncodeFacts(const Facts& facts);
[[nodiscard]] bool DecodeFacts(std::string_view bytes, Facts& facts);

std::string EncodePlacement(const Placement& placement);
[[nodiscard]] bool DecodePlacement(std::string_view bytes, Placement& placement);

std::string EncodeRecord(const Record& record);
[[nodiscard]] bool DecodeRecord(std::string_view bytes, Record& record);

}  // namespace kiln
