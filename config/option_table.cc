#include "kiln/config/option_table.h"

namespace kiln {

std::string NormalName(std::string_view name) { return ReplaceAll(Lower(Trim(name)), "-", "_"); }

std::string OptionSpec::TypeName() const {
  switch (type) {
    case OptionType::kBool:
      return "boolean";
    case OptionType::kInteger:
      return domain.empty() ? "integer" : ReplaceAll(domain, " ", " to ");
    case OptionType::kText:
      return "text";
    case OptionType::kChoice:
      return ReplaceAll(domain, " ", ", ");
    case OptionType::kArch:
      return "architecture";
    case OptionType::kThreads:
      return "thread count";
    case OptionType::kSeconds:
      return "seconds";
    case OptionType::kBytes:
      return "size";
    case OptionType::kPath:
      return "path";
    case OptionType::kSwitchOrPath:
      return "boolean or path";
    case OptionType::kPaths:
      return "list of paths";
    case OptionType::kFlags:
      return "list of flags";
    case OptionType::kTexts:
    case OptionType::kNames:
      break;
  }
  return "list";
}

Status OptionTable::Add(OptionSpec spec) {
  spec.name = NormalName(spec.name);
  if (Find(spec.name) != nullptr) return Invalid("a plugin declares {} a second time", spec.name);
  added_.push_back(std::move(spec));
  return {};
}

const OptionSpec* OptionTable::Find(std::string_view name) const {
  const std::string normal = NormalName(name);
  for (const std::vector<OptionSpec>* specs : {&BuiltinOptions(), &added_}) {
    for (const OptionSpec& spec : *specs) {
      if (spec.name == normal || IsOneOf(normal, spec.aliases)) return &spec;
    }
  }
  return nullptr;
}

Match OptionTable::Nearest(std::string_view name) const {
  Strings names;
  for (const OptionSpec* spec : All()) Append(names, Split(spec->name + " " + spec->aliases, " "));
  Match match = kiln::Nearest(NormalName(name), names);
  match.name = Find(match.name)->name;
  return match;
}

std::vector<const OptionSpec*> OptionTable::All() const {
  std::vector<const OptionSpec*> all;
  for (const OptionSpec& spec : BuiltinOptions()) all.push_back(&spec);
  for (const OptionSpec& spec : added_) all.push_back(&spec);
  return all;
}

}  // namespace kiln
