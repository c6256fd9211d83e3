#include "kiln/backends/nvrtc/compiler.h"

#include <algorithm>

#include "kiln/backends/nvrtc/dialect/like_nvcc.h"
#include "kiln/backends/nvrtc/minimal.h"
#include "kiln/backends/nvrtc/spread/spread.h"
#include "kiln/support/core_reservation.h"
#include "kiln/support/file.h"

namespace kiln::nvrtc {
namespace {

using Hint = Precompiler::Hint;

// Each optional here is empty if another worker is making the preamble and the step may not wait.
class ProgramCompiler {
 public:
  ProgramCompiler(const Step& step, const Library& library, ShortcutState& state)
      : step_(step), library_(library), state_(state), shortcuts_(step.Get(option::kShortcuts)) {}

  std::optional<Compiled> Run(Program& program) {
    std::optional<Compiled> compiled;
    if (!shortcuts_) {
      refusals_.emplace_back("no shortcut: shortcuts is false");
      compiled = Plainly(program);
    } else if (const Result<Survey> survey = SurveyProgram(step_, program)) {
      compiled = WithSurvey(program, *survey);
    } else {
      Refuse("--minimal, stand-ins or spreading", survey.error());
      compiled = Whole(program);
    }
    // Each round adds something from a finite set.
    while (compiled && !compiled->ok) {
      // An error in Kiln's own additions says nothing of what the source lacks.
      const bool is_kilns = !compiled->is_plain && Contains(compiled->log, "__kiln_");
      const bool may_help = !is_kilns && !step_.Get(option::kLikeVendor);
      if (auto more = may_help ? MoreLikeNvcc(step_, program, compiled->log) : std::nullopt) {
        program = std::move(*more);
        compiled = Whole(program);
      } else if (compiled->is_plain) {
        break;
      } else {
        compiled = Plainly(program);
      }
    }
    if (compiled) Append(compiled->notes, refusals_);
    return compiled;
  }

 private:
  void Refuse(std::string_view shortcut, const Error& why) {
    refusals_.push_back(Fmt("no {}: {}", shortcut, why.message));
  }

  // The shortcuts that need to know every name in the source.
  std::optional<Compiled> WithSurvey(Program& program, const Survey& survey) {
    Program quick = program;
    const Status minimal = AllowMinimal(step_, library_, survey);
    if (minimal) quick.flags.emplace_back("--minimal");
    if (minimal) step_.Report(KILN_REPORT_SHORTCUT, "--minimal");
    if (!minimal) Refuse("--minimal", minimal.error());
    const Result<KernelGroups> kernels = PlanSpread(step_, program, survey);
    if (!kernels) Refuse("spreading", kernels.error());

    std::optional<Compiled> compiled = WithStandIns(quick, survey, kernels);
    if (compiled && !compiled->ok) {
      reads_headers_ = std::ranges::any_of(survey.includes(), [](const std::string& header) {
        return header != "<cstdint>" && header != "<type_traits>";
      });
      compiled = SpreadOrWhole(quick, kernels);
    }
    reads_headers_ = true;
    if (!compiled || !minimal) return compiled;
    if (!compiled->ok) return Whole(program);
    compiled->notes.emplace_back("compiled with --minimal");
    compiled->shortcuts.emplace_back("--minimal");
    program.flags = std::move(quick.flags);
    return compiled;
  }

  // The result is not `ok` if the real headers are needed.
  std::optional<Compiled> WithStandIns(Program program, const Survey& survey,
                                       const Result<KernelGroups>& kernels) {
    Result<StandIns::Choice> choice = state_.stand_ins.Choose(step_, program, survey);
    if (!choice) {
      Refuse("stand-ins", choice.error());
      return Compiled();
    }
    step_.Report(KILN_REPORT_SHORTCUT, "stand-ins");
    program.headers = std::move(choice->headers);
    program.keep_ptx = true;
    reads_headers_ = choice->reads_real_headers;
    std::optional<Compiled> compiled = SpreadOrWhole(program, kernels);
    if (!compiled) return compiled;
    if (const Status confirmed = StandIns::Confirm(*compiled); !confirmed) {
      Refuse("stand-ins", confirmed.error());
      return Compiled();
    }
    compiled->notes.emplace_back("used stand-ins for three headers of libcu++");
    compiled->shortcuts.emplace_back("stand-ins");
    return compiled;
  }

  std::optional<Compiled> SpreadOrWhole(const Program& program,
                                        const Result<KernelGroups>& kernels) {
    if (!kernels || spreading_failed_) return Whole(program);
    Dump(program);
    std::optional<Compiled> spread =
        CompileSpread(step_, program, *kernels,
                      [&](const Program& part) { return Precompiled(part, Hint::kReusedAtOnce); });
    if (!spread || spread->ok) return spread;
    std::optional<Compiled> whole = Whole(program);
    spreading_failed_ = whole && whole->ok;
    if (spreading_failed_) {
      Refuse("spreading",
             Invalid("the groups, or this ptxas, might not give what a whole compile does"));
    }
    return whole;
  }

  std::optional<Compiled> Whole(const Program& program) {
    if (!shortcuts_) return Plainly(program);
    Dump(program);
    const CoreReservation core(1);  // So that a compile which spreads keeps off it.
    return Precompiled(program, core.size() == 1 ? Hint::kHasIdleCore : Hint::kUnknown);
  }

  std::optional<Compiled> Precompiled(const Program& program, Hint hint) {
    Precompiler::Outcome outcome = {.why_not = "the source reads no header"};
    if (reads_headers_) outcome = state_.precompiler.Compile(step_, library_, program, hint);
    if (outcome.busy || outcome.compiled) return std::move(outcome.compiled);
    Compiled compiled = Call(program);
    compiled.notes.push_back("no precompiled preamble: " + outcome.why_not);
    return compiled;
  }

  Compiled Plainly(const Program& program) const {
    Dump(program);
    return Call(program);
  }

  Compiled Call(const Program& program) const {
    // NVRTC adds to a trace that is there, and then fails to read it (13.0).
    if (const std::string trace = step_.Get(option::kFdeviceTimeTrace); !trace.empty()) {
      RemoveFile(trace.ends_with(".json") ? trace : trace + ".json");
    }
    Compiled compiled = library_.Compile(program, [&](const std::string& path, int descriptor) {
      ReportFile(step_, path, descriptor);
    });
    compiled.is_plain = true;
    return compiled;
  }

  // Before the call, which may not return. A later call's files replace an earlier one's.
  void Dump(const Program& program) const {
    if (!step_.IsSet(option::kDumpDir)) return;
    const auto dump = [&](std::string_view name, std::string_view text) {
      step_.Report(KILN_REPORT_DUMP, Fmt("{}\n{}", name, text));
    };
    dump("name", program.name);
    dump("source.cu", program.source);
    dump("flags", Join(program.flags, "\n"));
    dump("name_expressions", Join(program.name_expressions, "\n"));
    for (const auto& [name, text] : program.headers) dump("headers/" + name, text);
  }

  const Step& step_;
  const Library& library_;
  ShortcutState& state_;
  const bool shortcuts_;
  bool reads_headers_ = true;  // False while the program is known to read none from a file.
  bool spreading_failed_ = false;
  Strings refusals_;
};

}  // namespace

std::optional<Compiled> CompileProgram(const Step& step, const Library& library,
                                       ShortcutState& state, Program& program) {
  return ProgramCompiler(step, library, state).Run(program);
}

}  // namespace kiln::nvrtc
