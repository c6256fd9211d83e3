#include "kiln/codegen/routing/step_runner.h"

#include <algorithm>

#include "kiln/artifact/ptx.h"
#include "kiln/codegen/routing/checks.h"

namespace kiln {
namespace {

const char* ExtensionOf(const NamedBytes& file) {
  switch (file.format) {
    case Format::kCuda:
      return "cu";
    case Format::kPtx:
      return "ptx";
    case Format::kLtoIr:
      return "ltoir";
    case Format::kObject:
    case Format::kCubin:
      return "cubin";
    default:
      return SniffFormat(file.bytes) == Format::kIr ? "bc" : "ll";
  }
}

Status DumpFiles(const std::string& start, const std::vector<NamedBytes>& files) {
  for (size_t i = 0; i < files.size(); ++i) {
    KILN_TRY(WriteFile(Fmt("{}{}.{}", start, i + 1, ExtensionOf(files[i])), files[i].bytes));
  }
  return {};
}

// The name may have folders, but stays inside `folder`.
Status DumpNamed(const std::string& folder, std::string_view name, std::string_view bytes) {
  const std::string path = Fmt("{}/{}", folder, ReplaceAll(name, "..", "__"));
  KILN_TRY(MakeFolders(std::string(FolderOf(path))));
  return WriteFile(path, bytes);
}

void Absorb(StepReply& reply, const Unit& unit, Trace& trace) {
  trace.log += reply.log;
  if (!trace.log.empty() && !trace.log.ends_with('\n')) trace.log += '\n';
  Append(trace.honoured, reply.honoured);
  Append(trace.warnings, reply.warnings);
  Append(trace.kernels, reply.kernels);
  if (!reply.uncacheable.empty()) {
    trace.cacheable = false;
    trace.steps.back().notes.push_back("not cached: " + reply.uncacheable);
  }
  for (size_t i = 0; i < reply.lowered_names.size(); ++i) {
    trace.names.push_back({unit.source->name_expressions[i], reply.lowered_names[i]});
  }
  for (const std::string& pair : reply.renamed) {
    trace.names.push_back({pair.substr(pair.find(' ') + 1), pair.substr(0, pair.find(' '))});
  }
  for (const NamedBytes& file : unit.files) {
    const Result<Ptx> ptx = file.format == Format::kPtx ? ReadPtx(file.bytes) : Error();
    if (!ptx) continue;
    for (const Ptx::Entry& entry : ptx->entries) trace.kernels.push_back(entry.info.name);
  }
}

}  // namespace

std::string Unit::Describe() const {
  Strings parts;
  for (const NamedBytes& file : files) {
    parts.push_back(Fmt("{} ({})", file.name, FormatName(file.format)));
    if (file.format == kPreparedIr) break;  // The side modules are Kiln's business.
  }
  return Join(parts, ", ");
}

Result<Policy> StepRunner::PolicyFor(const StepPlan& plan, const Unit& unit, Trace& trace) const {
  // A backend's own options also hold for the steps after it, so that a route has one arithmetic.
  const std::string name = plan.backend->name();
  Strings backends = unit.via;
  backends.push_back(name);
  std::vector<Setting> settings = job_.settings;
  std::erase_if(settings, [&](const Setting& setting) {
    const bool is_mine = setting.backend.empty() ? unit.source != nullptr : setting.backend == name;
    return setting.name == "extra_options" && !is_mine;
  });
  KILN_TRY(Policy policy,
           Policy::Merge(context_.registry.options(), std::move(settings), backends));
  for (const char* option : {"kernels_used", "variables_used"}) {
    Strings symbols = policy.List(option);
    for (const auto& [name, symbol] : trace.names) std::ranges::replace(symbols, name, symbol);
    if (!symbols.empty()) policy.Override(option, std::move(symbols));
  }
  if (policy.IsSet("max_register_count")) {
    trace.register_cap = policy.Integer("max_register_count");
    trace.register_cap_origin = policy.Origin("max_register_count");
    if (!plan.pass_register_flag) policy.Override("max_register_count", {});
  }
  return policy;
}

Status StepRunner::CheckCanRun(Backend& backend, const Arch& arch) const {
  if (Contains(job_.crashed, backend.name())) {
    return Error{ErrorCode::kUnsupported, "it crashed on this input"};
  }
  const Strings& archs = backend.Open().archs;
  if (archs.empty() || Contains(archs, std::to_string(arch.number))) return {};
  return Invalid("this toolkit's {} does not know {}; it has sm_{}", backend.name(), arch.Name(),
                 Join(archs, ", sm_"));
}

Result<std::string> StepRunner::Dump(const StepRequest& request, const std::string& backend) {
  if (job_.dump_folder.empty()) return std::string();
  const std::string start = Fmt("{}/{}-{}", job_.dump_folder, ++dumped_steps_, backend);
  KILN_TRY(MakeFolders(job_.dump_folder));
  KILN_TRY(DumpFiles(start + "-input", request.inputs));
  for (const NamedBytes& header : request.headers) {
    KILN_TRY(DumpNamed(start + "-headers", header.name, header.bytes));
  }
  const std::string policy = request.policy->ToText(context_.registry.options());
  KILN_TRY(WriteFile(start + ".policy", Fmt("arch = {}\n{}", request.arch, policy)));
  return start;
}

Result<Unit> StepRunner::Run(const StepPlan& plan, const Unit& unit, Trace& trace) {
  const std::string name = plan.backend->name();
  if (context_.on_step) context_.on_step({name, plan.has_fallback});
  trace.steps.push_back({.backend = name, .input = unit.Describe()});
  Explanation::Step& record = trace.steps.back();
  if (const Status can_run = CheckCanRun(*plan.backend, trace.arch); !can_run) {
    record.reason = can_run.error().message;
    return can_run.error();
  }
  KILN_TRY(const Policy policy, PolicyFor(plan, unit, trace));
  StepRequest request = {.inputs = unit.files,
                         .arch = trace.arch.Real(),
                         .output = plan.output,
                         .is_part = plan.is_part,
                         .work_dir = job_.work_dir,
                         .work_dir_lasts = job_.work_dir_lasts,
                         .may_wait = job_.may_wait,
                         .policy = &policy,
                         .on_file = on_file_};
  if (unit.source != nullptr) {
    request.name_expressions = unit.source->name_expressions;
    for (const auto& [header, text] : unit.source->headers) {
      request.headers.push_back({Format::kCuda, header, text});
    }
  }
  KILN_TRY(const std::string dump, Dump(request, name));
  if (!dump.empty()) {
    request.on_flag = [&](const Strings& flags) {
      std::ignore = WriteFile(dump + ".flags", ShellJoin(flags) + "\n");
    };
    request.on_dump = [&](std::string_view file, std::string_view text) {
      std::ignore = DumpNamed(dump + "-call", file, text);
    };
  }

  if (context_.on_step) {
    request.on_work_file = [&] { context_.on_step({name, plan.has_fallback, true}); };
  }

  StepReply reply = plan.backend->Run(request);
  // libNVVM prints its details, and nvJitLink prints a symbol's second definition and succeeds.
  if (context_.take_printed) reply.log += context_.take_printed();
  record.flags = reply.flags;
  record.notes = reply.notes;
  if (!dump.empty()) KILN_TRY(WriteFile(dump + ".log", reply.log));
  if (reply.status == KILN_STEP_BUSY && !job_.may_wait) {
    trace.busy = true;
    return Error{ErrorCode::kCancelled, "busy"};
  }
  const bool names_match = reply.lowered_names.size() == request.name_expressions.size();
  if (reply.status == KILN_STEP_DECLINED || (reply.status == KILN_STEP_DONE && !names_match)) {
    record.reason =
        reply.status == KILN_STEP_DECLINED ? Trim(reply.log) : "it takes no name expressions";
    return Error{ErrorCode::kUnsupported, record.reason};
  }
  if (reply.status == KILN_STEP_BAD_OPTION) {
    record.reason = "it refused an option";
    const std::string hint = policy.IsSet("extra_options")
                                 ? Fmt("\nextra_options is from {}", policy.Origin("extra_options"))
                                 : "";
    return Invalid("{} refuses an option: {}{}", name, Trim(reply.log), hint);
  }
  if (reply.status != KILN_STEP_DONE || reply.outputs.empty() || HoldsError(reply.log)) {
    trace.failure_is_in_doubt = !reply.doubt.empty();
    record.reason = reply.doubt.empty() ? "it failed" : "it failed; " + reply.doubt;
    return Fail(ErrorCode::kCompileFailed, "{} failed on {}:\n{}{}", name, unit.Describe(),
                reply.log.empty() ? "it gave no output and no reason" : Trim(reply.log),
                BlamePaths(reply.log, job_, policy));
  }

  record.output = FormatName(plan.output);
  record.reason = plan.reason;
  if (!policy.IsSet("extra_options")) std::erase(reply.honoured, "extra_options");
  Absorb(reply, unit, trace);
  Unit next = {.via = unit.via};
  for (std::string& bytes : reply.outputs) {
    if (plan.output == Format::kPtx) bytes.resize(PtxText(bytes).size());
    next.files.push_back({plan.output, unit.files[0].name, std::move(bytes)});
  }
  if (!dump.empty()) KILN_TRY(DumpFiles(dump + "-output", next.files));
  // Preparing is no step of the route: the backend after it is still the first.
  if (plan.output == kPreparedIr) {
    next.source = unit.source;
  } else {
    next.via.push_back(name);
    if (!Contains(trace.route, name)) trace.route.push_back(name);
  }
  return next;
}

}  // namespace kiln
