#include "kiln/codegen/tool_calls/make_rule.h"

#include "kiln/config/flags.h"
#include "kiln/support/file.h"

namespace kiln {

Result<MakeRule> MakeRule::Of(const Strings& flags, const std::string& source, std::string path) {
  MakeRule rule = {.path = std::move(path), .target = StemOf(source) + ".o", .source = source};
  Strings targets;
  for (const GivenFlag& flag : ReadFlags(flags, Tool::kNvcc)) {
    if (IsOneOf(flag.short_name, "odir idp ddp dp")) {
      return Invalid("its dependency file has paths that {} changes", flag.words[0]);
    }
    if (flag.short_name == "o") rule.target = flag.value.value_or("");
    if (flag.short_name == "MT") targets.push_back(flag.value.value_or(""));
    if (flag.short_name == "MMD") rule.lists_system_headers = false;
    if (flag.short_name == "MP") rule.has_empty_rules = true;
  }
  if (!targets.empty()) rule.target = targets.back();
  return rule;
}

Result<std::string> MakeRule::Text(const Strings& included) const {
  // Unlike GCC, nvcc escapes nothing but the spaces, and none in the target.
  std::string text = Fmt("{} : {}", target, ReplaceAll(source, " ", "\\ "));
  std::string empty_rules;
  for (const std::string& entry : included) {
    if (Contains(entry, "\\")) return Invalid("the path of a header needs escapes");
    if ((entry[0] == 'S' && !lists_system_headers) || entry.substr(1) == source) continue;
    const std::string header = ReplaceAll(entry.substr(1), " ", "\\ ");
    text += " \\\n    " + header;
    if (has_empty_rules) empty_rules += Fmt("\n{}:\n", header);
  }
  return text + "\n" + empty_rules;
}

}  // namespace kiln
