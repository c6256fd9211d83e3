#include "kiln/codegen/routing/run_job.h"

#include <algorithm>

#include "kiln/artifact/ptx.h"
#include "kiln/codegen/routing/checks.h"
#include "kiln/codegen/routing/router.h"

namespace kiln {
namespace {

struct Built {
  Artifact::Contents contents;
  Trace trace;
};

class Builder {
 public:
  Builder(const Job& job, const Policy& policy, Router& router, JobResult& result)
      : job_(job), policy_(policy), router_(router), result_(result) {}

  Result<Built> Build() {
    KILN_TRY(Built built, Pass({}));
    const std::optional<int64_t> cap = built.trace.register_cap;
    if (!cap || built.contents.format == Format::kLtoIr) return built;
    if (built.contents.format == Format::kPtx) {
      if (policy_.Bool("fdevice_syntax_only")) return built;
      KILN_TRY(built.contents.image, CapRegisters(built.contents.image, *cap, nullptr));
    } else {
      KILN_TRY(built, Cap(std::move(built), *cap));
    }
    built.trace.honoured.emplace_back("max_register_count");
    return built;
  }

 private:
  Result<Built> Pass(const RegisterPlan& plan) {
    Built built;
    Result<NamedBytes> image = router_.Run(plan, built.trace);
    result_.outcome.steps = built.trace.steps;
    result_.busy = built.trace.busy;
    if (!image) return image.error();
    KILN_TRY(built.contents, CheckOutput(std::move(*image), job_, policy_, built.trace));
    return built;
  }

  static Strings KernelsOver(const Artifact::Contents& contents, int64_t cap) {
    Strings names;
    for (const KernelInfo& kernel : contents.kernels) {
      if (kernel.registers > cap) names.push_back(kernel.name);
    }
    return names;
  }

  // The vendor's flag is void under launch bounds, and can raise the count of a kernel that was
  // under the cap. So it is tried only when a kernel is over, and kept only if it did no harm.
  // Failing that, just the kernels that are over get a limit of their own in the PTX.
  Result<Built> Cap(Built free, int64_t cap) {
    const Strings over = KernelsOver(free.contents, cap);
    if (over.empty()) return free;
    const std::vector<KernelInfo>& before = free.contents.kernels;
    const bool flag_can_work = std::none_of(before.begin(), before.end(), [&](const auto& kernel) {
      return kernel.launch_bounds && kernel.registers > cap;
    });
    if (flag_can_work) {
      KILN_TRY(Built flagged, Pass({.pass_flag = true}));
      const std::vector<KernelInfo>& after = flagged.contents.kernels;
      const auto obeys = [&](const KernelInfo& now, const KernelInfo& was) {
        return now.registers <= std::min<int64_t>(cap, was.registers);
      };
      if (std::equal(after.begin(), after.end(), before.begin(), before.end(), obeys))
        return flagged;
    }
    KILN_TRY(Built edited, Pass({.pass_flag = job_.sources.size() > 1, .limit_in_ptx = over}));
    for (const KernelInfo& kernel : edited.contents.kernels) {
      if (kernel.registers <= cap) continue;
      return Fail(ErrorCode::kCompileFailed,
                  "{} uses {} registers and cannot be held to max_register_count={} (from {}): the "
                  "cap is below the least that the device allows, the code was already a cubin, or "
                  "it is in an LTO link with PTX or cubins",
                  kernel.name, kernel.registers, cap, edited.trace.register_cap_origin);
    }
    return edited;
  }

  const Job& job_;
  const Policy& policy_;
  Router& router_;
  JobResult& result_;
};

// The toolkit's folders of headers, also as the user's include_path spells them.
Strings ToolkitFolders(const Toolkit& toolkit, const Policy& policy) {
  Strings folders = toolkit.Paths("include");
  Strings real;
  for (const std::string& folder : folders) real.push_back(RealPath(folder));
  for (const std::string& folder : policy.List("include_path")) {
    if (folder.starts_with('/') && Contains(real, RealPath(folder))) folders.push_back(folder);
  }
  return folders;
}

bool UsesTheClock(std::string_view text) {
  return Contains(text, "__TIME") || Contains(text, "__DATE__");
}

bool UsesTheClock(const Job& job, const Policy& policy, const FileSet& files) {
  bool uses = UsesTheClock(Join(policy.List("define_macro"), " "));
  for (const Source& source : job.sources) {
    uses = uses || (source.format == Format::kCuda && UsesTheClock(source.bytes));
    for (const Source::Header& header : source.headers) uses = uses || UsesTheClock(header.text);
  }
  for (const FileSet::File& file : files.files) {
    if (uses || file.path.starts_with("/usr/include/") || file.path.starts_with("/usr/lib/"))
      continue;
    const Result<std::string> text = ReadFile(file.path);
    uses = text && UsesTheClock(*text);
  }
  return uses;
}

Status Compile(Job& job, const JobContext& context, JobResult& result) {
  const OptionTable& table = context.registry.options();
  KILN_TRY(const Policy policy, Policy::Merge(table, job.settings));
  for (Source& source : job.sources) KILN_TRY(CheckAndClean(source, policy));

  FileSetBuilder files;
  Router router(job, policy, context, [&](const std::string& path, bool found) {
    found ? files.AddRead(path, context.hashed) : files.AddAbsent(path);
  });
  Result<Built> built = Builder(job, policy, router, result).Build();
  const auto limit = static_cast<size_t>(policy.Integer("max_log_size").value_or(0));
  if (!built) return Error{built.error().code, Shorten(built.error().message, limit)};

  Trace& trace = built->trace;
  Artifact::Contents& contents = built->contents;
  contents.names = std::move(trace.names);
  contents.route = std::move(trace.route);
  contents.log = Shorten(trace.log, limit);
  KILN_TRY(const Policy along_route, Policy::Merge(table, job.settings, contents.route));
  contents.policy = along_route.ToText(table);
  std::sort(trace.honoured.begin(), trace.honoured.end());
  trace.honoured.erase(std::unique(trace.honoured.begin(), trace.honoured.end()),
                       trace.honoured.end());
  // Only what someone set can be reported, and a cache entry is quicker to read without the rest.
  std::erase_if(trace.honoured, [&](const std::string& name) { return !along_route.IsSet(name); });
  result.outcome = {std::move(contents), std::move(trace.honoured), std::move(trace.excuses),
                    std::move(trace.warnings), std::move(trace.steps)};

  result.own_files = files.set();
  result.toolkit_files =
      result.own_files.Extract(ToolkitFolders(context.registry.installation().toolkit, policy));
  result.cacheable =
      trace.cacheable && files.IsSteady() && !UsesTheClock(job, policy, result.own_files);
  if (context.hashed != nullptr &&
      result.toolkit_files.files.size() >= context.hashed->files.size()) {
    *context.hashed = result.toolkit_files;
  }
  return {};
}

Status Describe(Registry& registry, JobResult& result) {
  KILN_TRY(const std::vector<Backend*> backends, registry.Backends(/*with_ir_plugin=*/true));
  for (Backend* backend : backends) result.backends.push_back(backend->Describe());
  return {};
}

}  // namespace

JobResult RunJob(Job job, const JobContext& context) {
  JobResult result;
  const Status status =
      job.sources.empty() ? Describe(context.registry, result) : Compile(job, context, result);
  if (!status) result.error = status.error();
  return result;
}

}  // namespace kiln
