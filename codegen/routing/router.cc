#include "kiln/codegen/routing/router.h"

#include <algorithm>

#include "kiln/artifact/ptx.h"
#include "kiln/backends/builtins.h"

namespace kiln {
namespace {

bool IsHighLevel(Format format) { return format == Format::kCuda || format == Format::kIr; }

bool OnlyPrepares(const Backend& backend) {
  return backend.raw().writes == KILN_FORMAT_PREPARED_IR;
}

bool Takes(const Backend& backend, const Unit& unit) {
  const auto reads = [&](const NamedBytes& file) { return backend.Reads(file.format); };
  return !OnlyPrepares(backend) && (unit.files.size() == 1 || backend.raw().links != 0) &&
         std::all_of(unit.files.begin(), unit.files.end(), reads);
}

std::optional<Format> FirstWritten(const Backend& backend, const std::vector<Format>& formats) {
  for (const Format format : formats) {
    if (backend.Writes(format)) return format;
  }
  return std::nullopt;
}

Strings NamesOf(const std::vector<Backend*>& backends) {
  Strings names;
  for (const Backend* backend : backends) {
    if (!OnlyPrepares(*backend)) names.push_back(backend->name());
  }
  return names;
}

}  // namespace

Status Router::FindBackends() {
  const auto is_ir = [](const Source& source) { return source.format == Format::kIr; };
  KILN_TRY(backends_, context_.registry.Backends(std::ranges::any_of(job_.sources, is_ir)));
  if (!Named("backend") || !Named("assembler")) {
    KILN_TRY(backends_, context_.registry.Backends(/*with_ir_plugin=*/true));
  }
  KILN_TRY(first_, Named("backend"));
  KILN_TRY(assembler_, Named("assembler"));
  for (const Setting& setting : job_.settings) {
    if (setting.layer == Layer::kFile && !setting.backend.empty() &&
        !IsKilnBackend(setting.backend) && !Contains(NamesOf(backends_), setting.backend)) {
      return Invalid("{}: there is no backend {}; there are {}", setting.origin, setting.backend,
                     Join(NamesOf(backends_), ", "));
    }
  }
  return {};
}

Result<Backend*> Router::Named(const char* option) const {
  const std::string name = policy_.Text(option);
  if (name.empty() || name == "auto") return nullptr;
  for (Backend* backend : backends_) {
    if (backend->name() == name) return backend;
  }
  return Invalid("{}={} (from {}) {}; there are {}", option, name, policy_.Origin(option),
                 IsKilnBackend(name) ? Fmt("needs {}, which is not installed", kIrPluginName)
                                     : "is no backend",
                 Join(NamesOf(backends_), ", "));
}

Result<Format> Router::ChooseOutput(Trace& trace) const {
  KILN_TRY(trace.arch, Arch::Parse(job_.arch));
  if (policy_.Bool("fdevice_syntax_only") && job_.sources[0].format == Format::kCuda) {
    return Format::kPtx;
  }
  if (trace.arch.is_virtual && job_.output == Format::kCubin) {
    return Invalid("{} is a virtual architecture, which has no cubin; use {}, or emit PTX",
                   trace.arch.Name(), trace.arch.Real());
  }
  if (job_.arch_is_of_device && job_.output.value_or(Format::kPtx) == Format::kPtx) {
    // For a device that the toolkit does not know, the driver can still compile older PTX.
    const auto knows_archs = [](Backend* b) {
      return b->raw().opens_early != 0 && !b->Open().archs.empty();
    };
    const auto knower = std::ranges::find_if(backends_, knows_archs);
    int64_t newest = 0;
    for (const std::string& known :
         knower != backends_.end() ? (*knower)->Open().archs : Strings()) {
      const int64_t number = ParseInteger(known).value_or(0);
      if (number <= trace.arch.number) newest = std::max(newest, number);
    }
    if (newest != 0 && newest != trace.arch.number) {
      trace.excuses.push_back({"", Fmt("the toolkit cannot make a cubin for this {} device, so the "
                                       "output is compute_{} PTX for the driver to compile",
                                       trace.arch.Real(), newest)});
      trace.arch = {.number = static_cast<int>(newest), .is_virtual = true};
    }
  }
  const Format output = job_.output.value_or(trace.arch.is_virtual ? Format::kPtx : Format::kCubin);
  const bool stays_open = policy_.Bool("relocatable_device_code") && !job_.is_link &&
                          !policy_.Bool("link_time_optimization");
  return output == Format::kCubin && stays_open ? Format::kObject : output;
}

Router::Formats Router::FirstGoals(Format output) const {
  if (output == Format::kLtoIr) return {Format::kLtoIr};
  if (policy_.Bool("link_time_optimization") && !policy_.Bool("fdevice_syntax_only")) {
    return {Format::kLtoIr, Format::kPtx};
  }
  const bool named_last = assembler_ != nullptr && !assembler_->Reads(Format::kCuda);
  if (output == Format::kPtx || !registers_->limit_in_ptx.empty()) return {Format::kPtx};
  if (job_.sources.size() > 1) return {Format::kObject, Format::kPtx};
  return named_last ? Formats{Format::kPtx} : Formats{output, Format::kPtx};
}

std::vector<Backend*> Router::Able(const Unit& unit, const Formats& goals) const {
  std::vector<Backend*> able;
  for (Backend* backend : backends_) {
    if (Takes(*backend, unit) && FirstWritten(*backend, goals)) able.push_back(backend);
  }
  return able;
}

Result<Unit> Router::PrepareAndRun(StepPlan plan, const Unit& unit, Trace& trace) {
  plan.pass_register_flag = registers_->pass_flag;
  const auto preparer = std::ranges::find_if(backends_, [&](const Backend* backend) {
    return backend->Reads(unit.format()) && OnlyPrepares(*backend);
  });
  if (!plan.backend->Reads(kPreparedIr) || preparer == backends_.end() ||
      !plan.backend->IsAvailable()) {
    return runner_.Run(plan, unit, trace);
  }
  // What the preparer reports counts only if the backend then takes the result.
  Trace tentative = trace;
  Unit marked = unit;
  marked.via.push_back(plan.backend->name());
  const StepPlan preparing = {.backend = *preparer,
                              .output = kPreparedIr,
                              .is_part = plan.is_part || plan.output == Format::kLtoIr,
                              .reason = plan.backend->name() + " takes prepared IR"};
  Result<Unit> next = runner_.Run(preparing, marked, tentative);
  if (next) next = runner_.Run(plan, *next, tentative);
  if (next) {
    trace = std::move(tentative);
  } else {
    trace.steps = std::move(tentative.steps);
  }
  return next;
}

std::optional<Unit> Router::AskOthers(const StepPlan& failed, const Unit& unit,
                                      const Formats& goals, Trace& trace) {
  // The others would not see its own options, which may be what it failed on.
  if (std::ranges::count(job_.settings, failed.backend->name(), &Setting::backend) > 0) {
    return std::nullopt;
  }
  for (Backend* backend : Able(unit, goals)) {
    if (backend == failed.backend || !IsKilnBackend(backend->name())) continue;
    Trace tentative = trace;
    const StepPlan plan = {.backend = backend,
                           .output = *FirstWritten(*backend, goals),
                           .is_part = failed.is_part,
                           .reason = Fmt("it takes what {} failed on", failed.backend->name())};
    Result<Unit> next = PrepareAndRun(plan, unit, tentative);
    if (!next) continue;
    trace = std::move(tentative);
    return std::move(*next);
  }
  return std::nullopt;
}

Result<Unit> Router::Advance(const Unit& unit, const Formats& goals, bool is_part, Backend* named,
                             const char* option, Trace& trace) {
  std::vector<Backend*> able = Able(unit, goals);
  if (named != nullptr) {
    const std::string who = Fmt("{}={} (from {})", option, named->name(), policy_.Origin(option));
    // A plugin may also rewrite code without lowering it.
    const bool may_rewrite =
        named == first_ && unit.source != nullptr && !IsKilnBackend(named->name());
    Formats wanted = goals;
    if (may_rewrite) wanted.insert(wanted.end(), {Format::kPtx, Format::kIr, Format::kCuda});
    const std::optional<Format> output = FirstWritten(*named, wanted);
    Result<Unit> next =
        Fail(ErrorCode::kUnsupported, "it does not turn that into {}", FormatName(goals[0]));
    if (output && Takes(*named, unit)) {
      next = PrepareAndRun({named, *output, is_part, false, false, "named by " + who}, unit, trace);
    }
    if (next || next.error().code != ErrorCode::kUnsupported) return next;
    std::erase_if(able, [&](Backend* b) { return b == named || !b->IsAvailable(); });
    return Fail(ErrorCode::kUnsupported, "{} cannot take {}: {}\n{}", who, unit.Describe(),
                next.error().message,
                able.empty() ? "No other installed backend can"
                             : Fmt("Use {} instead", Join(NamesOf(able), " or ")));
  }
  std::string refusals;
  for (Backend* backend : able) {
    const StepPlan plan = {
        .backend = backend,
        .output = *FirstWritten(*backend, goals),
        .is_part = is_part,
        // Compilers of IR crash on input that another takes. For other input a crash is an error.
        .has_fallback = unit.format() == Format::kIr && backend != able.back(),
        .reason = refusals.empty() ? "the first choice for this input" : "the next choice"};
    Result<Unit> next = PrepareAndRun(plan, unit, trace);
    if (!next && std::exchange(trace.failure_is_in_doubt, false)) {
      std::optional<Unit> taken = AskOthers(plan, unit, goals, trace);
      if (taken) return std::move(*taken);
    }
    if (next || next.error().code != ErrorCode::kUnsupported) return next;
    refusals += Fmt("\n  {}: {}", backend->name(), next.error().message);
  }
  return Fail(ErrorCode::kUnsupported, "no backend can turn {} into {}{}", unit.Describe(),
              FormatName(goals[0]), refusals);
}

Result<Unit> Router::Lower(const Source& source, const Formats& goals, bool is_part, Trace& trace) {
  Unit unit = {{{source.format, source.name, source.bytes}}, &source, {}};
  // A named linker is the first step and the last, so `Finish` runs it.
  if (first_ != nullptr && first_->Reads(source.format) && first_->raw().links == 0) {
    const bool may_stay = !IsHighLevel(source.format) && IsKilnBackend(first_->name()) &&
                          !FirstWritten(*first_, goals);
    if (!may_stay) {
      KILN_TRY(unit, Advance(unit, goals, is_part, first_, "backend", trace));
    }
  }
  if (IsHighLevel(unit.format())) {
    // What a plugin rewrote is still the user's source, and its flags are still to be used.
    unit.source = &source;
    Backend* named =
        assembler_ != nullptr && assembler_->Reads(unit.format()) ? assembler_ : nullptr;
    KILN_TRY(unit, Advance(unit, goals, is_part, named, "assembler", trace));
  }
  return unit;
}

Result<Unit> Router::Finish(Unit unit, Format output, Trace& trace) {
  used_lto_ = std::ranges::any_of(unit.files, [](auto& f) { return f.format == Format::kLtoIr; });
  if (unit.files.size() == 1 && unit.format() == output) return unit;
  const bool first_links =
      first_ != nullptr && first_->raw().links != 0 &&
      std::ranges::any_of(job_.sources, [&](auto& s) { return first_->Reads(s.format); });
  Backend* named = first_links ? first_ : assembler_;
  const char* option = first_links ? "backend" : "assembler";
  if (!registers_->limit_in_ptx.empty()) {
    const auto is_lto = [](const NamedBytes& file) { return file.format == Format::kLtoIr; };
    if (std::ranges::all_of(unit.files, is_lto)) {
      KILN_TRY(unit, Advance(unit, {Format::kPtx}, false, named, option, trace));
    }
    for (NamedBytes& file : unit.files) {
      if (file.format != Format::kPtx) continue;
      KILN_TRY(file.bytes,
               CapRegisters(file.bytes, *trace.register_cap, &registers_->limit_in_ptx));
    }
    if (named != nullptr && !named->Reads(Format::kPtx)) named = nullptr;
  }
  return Advance(unit, {output}, output == Format::kObject, named, option, trace);
}

void Router::WarnOfWhatMisses(const Source& part, Format lowered, Trace& trace) const {
  const auto warn = [&](const char* option, const std::string& why) {
    const Policy::Value* value = policy_.IsSet(option) ? policy_.Find(option) : nullptr;
    if (value == nullptr || value->is_implied || !value->history.back().is_reported) return;
    trace.warnings.push_back(
        Fmt("{}={} does not reach {}, which {}", option, policy_.Text(option), part.name, why));
  };
  if (IsHighLevel(part.format)) {
    if (policy_.Bool("link_time_optimization") && lowered != Format::kLtoIr) {
      warn("link_time_optimization", "no backend can turn into LTO IR");
    }
    return;
  }
  // With no such part at all, the option is reported as having no effect.
  if (std::ranges::none_of(job_.sources, IsHighLevel, &Source::format)) return;
  const std::string why = Fmt("is {} already", FormatName(part.format));
  for (const char* option : {"fast_math", "reference_math", "prec_sqrt"}) warn(option, why);
  if (part.format == Format::kLtoIr) return;
  for (const char* option : {"ftz", "prec_div"}) warn(option, why);
  if (part.format == Format::kObject) warn("fma", why);
}

void Router::VouchForRouteOptions(Format output, Trace& trace) const {
  Append(trace.honoured, {"arch", "name"});
  const auto vouch = [&](const char* option, bool holds, const std::string& excuse) {
    if (holds) {
      trace.honoured.emplace_back(option);
    } else {
      trace.excuses.push_back({option, excuse});
    }
  };
  const auto is_on_route = [&](Backend* b) {
    return b == nullptr || Contains(trace.route, b->name());
  };
  const std::string route = Join(trace.route, " -> ");
  const Format input = job_.sources[0].format;
  const Strings readers = NamesOf(Able({{{input, "", ""}}}, {output, Format::kPtx}));
  vouch("backend", is_on_route(first_),
        Fmt("it does not turn {} into {}; {} can", FormatName(input), FormatName(output),
            readers.empty() ? "none" : Join(readers, " or ")));
  vouch("assembler", is_on_route(assembler_),
        Fmt("the route to {} needs no other", FormatName(output)));
  vouch("link_time_optimization",
        !policy_.IsSet("link_time_optimization") ||
            used_lto_ == policy_.Bool("link_time_optimization"),
        used_lto_ ? Fmt("the route {} has LTO IR to read or write", route)
                  : Fmt("the route {} makes no LTO IR", route));
  // A link makes its parts relocatable, whatever the option says.
  const bool is_open = job_.sources.size() > 1 || used_lto_ || output == Format::kObject;
  const bool wants_open = policy_.Bool("relocatable_device_code");
  vouch("relocatable_device_code",
        wants_open ? is_open || job_.is_link || IsHighLevel(input) : !is_open,
        wants_open ? "the input is PTX already"
                   : Fmt("the route {} links, and its parts are always relocatable", route));
}

Result<NamedBytes> Router::Run(const RegisterPlan& registers, Trace& trace) {
  registers_ = &registers;
  KILN_TRY(FindBackends());
  KILN_TRY(const Format output, ChooseOutput(trace));
  trace.register_cap = policy_.Integer("max_register_count");
  trace.register_cap_origin = policy_.Origin("max_register_count");
  const Formats goals = FirstGoals(output);
  const bool is_part = job_.sources.size() > 1 || goals[0] == Format::kLtoIr ||
                       (policy_.Bool("relocatable_device_code") && !job_.is_link);

  Unit all;
  for (const Source& source : job_.sources) {
    KILN_TRY(Unit unit, Lower(source, goals, is_part, trace));
    if (job_.sources.size() > 1) WarnOfWhatMisses(source, unit.format(), trace);
    all.files.push_back(std::move(unit.files[0]));
    Append(all.via, unit.via);
  }
  if (all.via.empty()) all.source = job_.sources.data();
  KILN_TRY(all, Finish(std::move(all), output, trace));
  VouchForRouteOptions(output, trace);
  return std::move(all.files[0]);
}

}  // namespace kiln
