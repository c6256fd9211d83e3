#include "kiln/codegen/job/job.h"

namespace kiln {

std::string Job::Name() const {
  if (sources.empty()) return "the list of backends";
  return sources[0].name.empty() ? "an unnamed module" : sources[0].name;
}

Error Job::Interrupted(std::string_view activity) const {
  if (deadline.stop.stop_requested()) return {ErrorCode::kCancelled, "the compile was cancelled"};
  return Fail(ErrorCode::kLimit, "{} took longer than timeout={} seconds on {}", activity,
              static_cast<double>(deadline.timeout.count()) / 1000, Name());
}

}  // namespace kiln
