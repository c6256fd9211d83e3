#include "kiln/codegen/execute/step_runner.h"

#include <algorithm>

#include "kiln/artifact/ptx.h"
#include "kiln/artifact/signature.h"
#include "kiln/codegen/execute/checks.h"
#include "kiln/codegen/execute/link_parts.h"
#include "kiln/codegen/execute/reproducer.h"
#include "kiln/config/flags.h"

namespace kiln {
namespace {

// Whether the unit carries line information that the job's IR has asked for. An assembler would
// drop that unless it is told otherwise.
bool HasLinesOfIr(const Unit& unit, const Job& job) {
  return !unit.is_as_given && std::ranges::any_of(job.sources, [&](const Source& source) {
    return source.format == Format::kIr && std::ranges::any_of(unit.files, [&](const auto& file) {
             return file.format == Format::kLtoIr ? Contains(source.bytes, "!DILocation(")
                                                  : Contains(file.bytes, "\t.loc\t");
           });
  });
}

// The policy as the backend is given it.
Policy Adapt(Policy policy, const StepPlan& plan, const Unit& unit, const Job& job) {
  if (job.shortcut_failed) policy.Override(option::kShortcuts, {"false"});
  for (const ListKey key : {option::kKernelsUsed, option::kVariablesUsed}) {
    Strings symbols = policy.Get(key);
    for (const auto& [name, symbol] : unit.names) std::ranges::replace(symbols, name, symbol);
    if (!symbols.empty()) policy.Override(key, std::move(symbols));
  }
  if (!policy.IsSet(option::kLineinfo) && !policy.Get(option::kDebug) && HasLinesOfIr(unit, job)) {
    policy.Override(option::kLineinfo, {"true"});
  }
  if (!plan.pass_register_flag) policy.Override(option::kMaxRegisterCount, {});
  return policy;
}

bool AsksForOptimisedCode(const Policy& policy) {
  if (policy.IsSet(option::kDeviceCodeOptimize)) return policy.Get(option::kDeviceCodeOptimize);
  const auto is_level = [](const GivenFlag& flag) {
    return flag.option == option::kOptimizationLevel.name && flag.value != "0";
  };
  const auto flags = ReadFlagsLeniently(policy.Get(option::kPtxasOptions), Tool::kPtxas);
  return !policy.Get(option::kDebug) &&
         (std::ranges::any_of(flags, is_level) || policy.IsSet(option::kDebug) ||
          policy.Get(option::kOptimizationLevel).value_or(0) > 0);
}

StepRequest MakeRequest(const StepPlan& plan, const Unit& unit, const Policy& policy,
                        Trace& trace) {
  StepRequest request = {.inputs = unit.files,
                         .arch = trace.arch.Real(),
                         .output = plan.output,
                         .is_part = plan.is_part,
                         .work_dir = trace.job.work_dir,
                         .work_dir_lasts = trace.job.work_dir_lasts,
                         .may_wait = trace.job.may_wait,
                         .wants_ptx = trace.job.goal.is_for_mixing,
                         .policy = &policy,
                         .files = &trace.files,
                         .variables = &trace.variables};
  for (NamedBytes& file : request.inputs) {
    if (file.format == Format::kPtx && !policy.Get(option::kLikeVendor) &&
        !trace.job.goal.command && AsksForOptimisedCode(policy)) {
      file.bytes = WithoutDebugTarget(file.bytes);
    }
  }
  if (const std::optional<ToolCommand>& command = trace.job.goal.command) {
    request.command = command->arguments;
    request.command_variables = command->variables;
  }
  if (unit.is_as_given && unit.source) {
    const Source& source = trace.job.sources[*unit.source];
    request.name_expressions = source.name_expressions;
    for (const auto& [name, text] : source.headers) {
      request.headers.push_back({Format::kCuda, name, text});
    }
  }
  if (trace.hooks.on_step) {
    request.on_work_file = [&] { trace.hooks.on_step({plan.backend, plan.has_fallback, true}); };
    request.on_shortcut = [&] {
      trace.hooks.on_step({plan.backend, plan.has_fallback, false, true});
    };
  }
  return request;
}

bool HoldsFromFirstStep(const std::string& name) {
  return std::ranges::any_of(BuiltinOptions(), [&](const OptionSpec& spec) {
    return spec.Is(kFromFirstStep) && spec.name == name;
  });
}

void RecordOptions(const StepReply& reply, const Policy& policy, StepFacts& facts) {
  Strings seen = {option::kMaxRegisterCount.name};  // That is the whole route's to honour.
  for (const std::string& text : reply.ignored) {
    const size_t item = text.find('\n');
    const size_t reason = text.find('\n', item + 1);
    if (reason == std::string::npos) continue;
    facts.ignored.push_back(
        {text.substr(0, item), text.substr(item + 1, reason - item - 1), text.substr(reason + 1)});
    if (facts.ignored.back().item.empty()) seen.push_back(facts.ignored.back().name);
  }
  for (const std::string& name : reply.honoured) {
    // A list may be empty though it was given, as when each definition was undefined again.
    const bool is_given = policy.Find(name) != nullptr && !policy.Find(name)->history.empty();
    if (Contains(seen, name) || (!is_given && !HoldsFromFirstStep(name))) continue;
    seen.push_back(name);
    facts.honoured.push_back({name, policy.List(name)});
  }
}

void RecordReply(const StepReply& reply, const Declaration& backend, StepFacts& facts,
                 Trace& trace) {
  facts.flags = Join(reply.flags, {"\0", 1});
  facts.notes = reply.notes;
  if (trace.job.shortcut_failed) {
    facts.notes.emplace_back("a shortcut crashed or lacked memory, so Kiln set shortcuts to false");
  }
  for (const std::string& text : reply.shortcuts) {
    const Strings parts = Split(text, "\n");
    if (parts.empty()) continue;
    trace.shortcuts.push_back({parts[0], parts.size() > 1 ? ParseInteger(parts[1]) : std::nullopt});
  }
  facts.approximations = reply.approximations;
  facts.warnings = reply.warnings;
  trace.record.included = reply.included;
  const bool has_run = reply.status != KILN_STEP_DECLINED || !reply.flags.empty();
  const bool sees_all =
      backend.Has(KILN_BACKEND_IS_LIBRARY) && !trace.registry.installation().is_isolated;
  if (has_run && !sees_all) facts.withheld_variables = backend.withheld_variables;
  if (!reply.uncacheable.empty()) {
    trace.uncacheable = reply.uncacheable;
    facts.notes.push_back("not cached: " + reply.uncacheable);
  }
  trace.spoiled_worker = trace.spoiled_worker || reply.spoiled_worker;
}

// The unit that a step which is done has made.
Unit NextUnit(const Unit& unit, const StepPlan& plan, const StepRequest& request,
              const StepReply& reply, const Policy& policy) {
  const bool lowers =
      plan.output != Format::kCuda && plan.output != Format::kIr && plan.output != kPreparedIr;
  Unit next = {.source = unit.source,
               .is_as_given = unit.is_as_given && !lowers,
               .via = unit.via,
               .log = unit.log + reply.log,
               .kernels = unit.kernels,
               .names = unit.names,
               .signatures = unit.signatures,
               .ptx_of_cubin = reply.ptx_of_cubin,
               .kernels_with_setmaxnreg = unit.kernels_with_setmaxnreg,
               .register_cap = unit.register_cap,
               .register_cap_origin = unit.register_cap_origin};
  if (plan.output != kPreparedIr) next.via.push_back(plan.backend);
  if (request.command.empty() && !next.log.empty() && !next.log.ends_with('\n')) next.log += '\n';
  if (policy.IsSet(option::kMaxRegisterCount)) {
    next.register_cap = policy.Get(option::kMaxRegisterCount);
    next.register_cap_origin = policy.Origin(option::kMaxRegisterCount);
  }
  Append(next.kernels, reply.kernels);
  Append(next.signatures, reply.signatures);
  for (const NamedBytes& file : unit.files) {
    const Result<Ptx> ptx = file.format == Format::kPtx ? ReadPtx(file.bytes) : Error();
    if (!ptx) continue;
    for (const Ptx::Entry& entry : ptx->entries) {
      next.kernels.push_back(entry.info.name);
      next.signatures.push_back(Fmt("{} {}", entry.info.name, TypeList(entry.info)));
      if (entry.uses_setmaxnreg) next.kernels_with_setmaxnreg.push_back(entry.info.name);
    }
  }
  for (size_t i = 0; i < reply.lowered_names.size(); ++i) {
    next.names.push_back({request.name_expressions[i], reply.lowered_names[i]});
  }
  for (const std::string& pair : reply.renamed) {
    next.names.push_back({pair.substr(pair.find(' ') + 1), pair.substr(0, pair.find(' '))});
  }
  for (const std::string& bytes : reply.outputs) {
    const size_t size = plan.output == Format::kPtx ? PtxText(bytes).size() : bytes.size();
    next.files.push_back({plan.output, unit.files[0].name, bytes.substr(0, size)});
  }
  return next;
}

StepEnd Conclude(const Unit& unit, const StepPlan& plan, const StepRequest& request,
                 const StepReply& reply, const Policy& policy, const Job& job) {
  if (reply.status == KILN_STEP_BUSY && !job.may_wait) return {Ending::kBusy, ""};
  if (reply.status == KILN_STEP_DECLINED) return {Ending::kDeclined, std::string(Trim(reply.log))};
  if (reply.status == KILN_STEP_DONE &&
      reply.lowered_names.size() != request.name_expressions.size()) {
    return {Ending::kDeclined, "it takes no name expressions"};
  }
  if (reply.status == KILN_STEP_BAD_OPTION) {
    const std::string hint = policy.IsSet(option::kExtraOptions)
                                 ? "\nextra_options is from " + policy.Origin(option::kExtraOptions)
                                 : "";
    return Invalid("{} refuses an option: {}{}", plan.backend, Trim(reply.log), hint);
  }
  if (reply.status == KILN_STEP_DONE && !reply.outputs.empty() &&
      (job.goal.command || !HoldsError(reply.log))) {
    return NextUnit(unit, plan, request, reply, policy);
  }
  StepEnd end =
      Fail(ErrorCode::kCompileFailed, "{} failed on {}:\n{}{}", plan.backend, unit.Describe(),
           reply.log.empty() ? "it gave no output and no reason" : Trim(reply.log),
           BlamePaths(reply.log, job, policy));
  if (!plan.is_part && !policy.Get(option::kLikeVendor) &&
      Contains(reply.log, "extern function '__cudaCDP2")) {
    end.error.message +=
        "\nIt calls the device runtime, so link it, or set relocatable_device_code for a bundle";
  }
  end.input_may_be_valid = !reply.doubt.empty();
  return end;
}

StepEnd Call(const StepPlan& plan, const Unit& unit, StepFacts& facts, Trace& trace) {
  Backend& backend = trace.registry.Get(plan.backend);
  if (Contains(trace.job.crashed, plan.backend)) {
    trace.uncacheable = plan.backend + " crashed on it, and may only have lacked memory";
    return {Ending::kDeclined, "it crashed on this input"};
  }
  if (Contains(trace.wrote_invalid_ptx, plan.backend)) {
    return {Ending::kDeclined, "its PTX for this input does not assemble"};
  }
  const Strings& archs = backend.Open().archs;
  if (!archs.empty() && !Contains(archs, std::to_string(trace.arch.number))) {
    return Invalid("this toolkit's {} does not know {}; it has sm_{}", plan.backend,
                   trace.arch.Name(), Join(archs, ", sm_"));
  }
  const std::span<const Setting> settings = trace.job.settings;
  KILN_TRY(const Policy policy, Policy::Merge(trace.registry.options(),
                                              {settings.begin(), settings.end()}, facts.scope));
  const Policy adapted = Adapt(policy, plan, unit, trace.job);
  StepRequest request = MakeRequest(plan, unit, adapted, trace);
  Reproducer reproducer;
  KILN_TRY(reproducer.Begin(trace, plan.backend, request));

  StepReply reply = RunOrReuse(backend, request, trace);
  // libNVVM prints its details, and nvJitLink prints a symbol's second definition and succeeds.
  const std::string printed = trace.hooks.take_printed ? trace.hooks.take_printed() : "";
  reply.log += printed;
  if (!printed.empty() && trace.job.goal.command && reply.status == KILN_STEP_DONE) {
    reply.status = KILN_STEP_DECLINED;
    reply.log = "the library prints to the program's own output";
  }
  RecordReply(reply, backend.declaration(), facts, trace);
  RecordOptions(reply, policy, facts);
  StepEnd end = Conclude(unit, plan, request, reply, policy, trace.job);
  if (end.ending == Ending::kFailed) {
    facts.trouble = reply.status == KILN_STEP_BAD_OPTION ? "it refused an option" : "it failed";
    if (end.input_may_be_valid) facts.trouble += "; " + reply.doubt;
    if (!backend.declaration().Has(KILN_BACKEND_SURVIVES_FAILURE)) trace.spoiled_worker = true;
  }
  KILN_TRY(reproducer.End(reply.log, end.unit.files));
  return end;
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

StepEnd RunStep(const StepPlan& plan, const Unit& unit, Trace& trace) {
  if (trace.hooks.on_step) trace.hooks.on_step({plan.backend, plan.has_fallback});
  StepFacts facts = {.backend = plan.backend,
                     .selection = plan.selection,
                     .on_behalf_of = plan.on_behalf_of,
                     .source = unit.source,
                     .scope = {unit.via, unit.is_as_given},
                     .input = unit.Describe(),
                     .output = plan.output};
  // A preparer works under the policy of the backend that it prepares for.
  facts.scope.backends.push_back(plan.selection == Selection::kPreparer ? plan.on_behalf_of
                                                                        : plan.backend);
  StepEnd end = Call(plan, unit, facts, trace);
  facts.ending = end.ending;
  facts.is_on_route = end.ending == Ending::kDone || end.ending == Ending::kFailed;
  if (facts.trouble.empty()) facts.trouble = end.error.message;
  trace.record.steps.push_back(std::move(facts));
  return end;
}

}  // namespace kiln
