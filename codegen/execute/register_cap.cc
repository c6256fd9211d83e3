#include "kiln/codegen/execute/register_cap.h"

#include <algorithm>

#include "kiln/artifact/cubin.h"
#include "kiln/artifact/ptx.h"

namespace kiln {
namespace {

// Without a limit, ptxas drops that instruction, and then only the PTX shows it.
Strings KernelsWithSetmaxnreg(const StepEnd& end, const Record& record) {
  Strings names = end.unit.kernels_with_setmaxnreg;
  if (const Result<Cubin> cubin = ReadCubin(record.contents.image)) {
    Append(names, cubin->kernels_with_setmaxnreg);
  }
  return names;
}

Status CapPtx(int64_t cap, Record& record) {
  KILN_TRY(const Ptx ptx, ReadPtx(record.contents.image));
  for (const Ptx::Entry& entry : ptx.entries) {
    if (entry.uses_setmaxnreg) record.warnings.push_back(WhyCapDoesNotHold(entry.info.name, cap));
  }
  KILN_TRY(record.contents.image, CapRegisters(record.contents.image, cap, nullptr));
  return {};
}

}  // namespace

// The vendor's flag is void under launch bounds, and can raise the count of a kernel that was under
// the cap. So it is tried only when a kernel is over, and kept only if it did no harm. Failing
// that, just the kernels that are over get a limit of their own in the PTX.
StepEnd HoldToCap(StepEnd uncapped, int64_t cap,
                  const std::function<StepEnd(const RegisterPlan&)>& pass, Trace& trace) {
  Record& record = trace.record;
  if (record.contents.format == Format::kPtx) {
    KILN_TRY(CapPtx(cap, record));
    return uncapped;
  }
  const std::vector<KernelInfo> before = record.contents.kernels;
  const std::vector<KernelInfo>& now = record.contents.kernels;
  const std::string origin = uncapped.unit.register_cap_origin;
  Strings exempt = KernelsWithSetmaxnreg(uncapped, record);
  Strings over;
  bool flag_can_work = exempt.empty();
  for (const KernelInfo& kernel : before) {
    if (kernel.registers <= cap || Contains(exempt, kernel.name)) continue;
    over.push_back(kernel.name);
    flag_can_work = flag_can_work && !kernel.launch_bounds;
  }

  StepEnd end = std::move(uncapped);
  const auto try_plan = [&](const RegisterPlan& plan) {
    end = pass(plan);
    if (end.ending == Ending::kDone) Append(exempt, KernelsWithSetmaxnreg(end, record));
    return end.ending == Ending::kDone;
  };
  if (!over.empty() && flag_can_work) {
    if (!try_plan({.pass_flag = true})) return end;
    const auto obeys = [&](const KernelInfo& is, const KernelInfo& was) {
      return is.registers <= std::min<int64_t>(cap, was.registers);
    };
    if (exempt.empty() && std::ranges::equal(now, before, obeys)) return end;
  }
  if (!over.empty()) {
    // Only the flag reaches the functions that a kernel calls in another part.
    const bool with_flag = trace.job.sources.size() > 1 && exempt.empty();
    if (!try_plan({.pass_flag = with_flag, .limit_in_ptx = over})) return end;
    if (with_flag && !exempt.empty() && !try_plan({.limit_in_ptx = over})) return end;
  }
  for (const KernelInfo& kernel : now) {
    if (kernel.registers <= cap) continue;
    if (!Contains(exempt, kernel.name)) {
      return Fail(ErrorCode::kCompileFailed,
                  "{} uses {} registers and cannot be held to max_register_count={} (from {}): the "
                  "cap is below the least that the device allows, the code was already a cubin, or "
                  "it is in an LTO link with PTX or cubins",
                  kernel.name, kernel.registers, cap, origin);
    }
    record.warnings.push_back(WhyCapDoesNotHold(kernel.name, cap));
  }
  return end;
}

}  // namespace kiln
