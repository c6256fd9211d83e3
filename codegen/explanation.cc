#include "kiln/codegen/explanation.h"

#include "kiln/support/text.h"

namespace kiln {

std::string Explanation::ToString() const {
  std::string text = "Policy\n";
  for (const Value& value : values) {
    text += Fmt("  {:<34} from {}\n", Fmt("{} = {}", value.name, value.value), value.origin);
    for (const std::string& loser : value.overrode) text += Fmt("      overrides {}\n", loser);
  }
  text += Fmt("\nRoute: {}\n", route.empty() ? "no step" : Join(route, " -> "));
  for (const Step& step : steps) {
    text += step.output.empty() ? Fmt("  {} passed over for {}\n", step.backend, step.input)
                                : Fmt("  {}: {} -> {}\n", step.backend, step.input, step.output);
    text += Fmt("      why: {}\n", ReplaceAll(Trim(step.reason), "\n", "\n           "));
    if (!step.flags.empty()) text += Fmt("      flags: {}\n", ShellJoin(step.flags));
    for (const std::string& note : step.notes) text += Fmt("      note: {}\n", note);
  }
  if (!miss_reason.empty()) text += Fmt("\nCache miss: {}\n", miss_reason);
  return text;
}

}  // namespace kiln
