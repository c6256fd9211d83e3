// kiln bisect: finds the kernels for which an option changes what a command does.
#include <algorithm>
#include <numeric>
#include <set>

#include "kiln/cli/bisect/rules_file.h"
#include "kiln/cli/bisect/runs.h"
#include "kiln/cli/bisect/search.h"
#include "kiln/cli/commands.h"
#include "kiln/cli/console.h"
#include "kiln/config/config_file.h"
#include "kiln/config/option_keys.h"
#include "kiln/support/process.h"
#include "kiln/support/this_process.h"

namespace kiln::cli {
namespace {

// The options of --set, checked as those of a rule, and each named once.
Result<std::vector<Setting>> SettingsOf(Options options) {
  if (options.empty()) return Invalid("kiln bisect needs an option to try, as in --set fma=false");
  for (Option& option : options) option.name.insert(0, "kernel.*.");
  Settings all;
  KILN_TRY(all.Add(AtLayer(options, Layer::kCall, CurrentFolder()), OptionTable(),
                   Variable(CurrentEnvironment(), "HOME")));
  std::vector<Setting> settings;
  for (const Setting& rule : all.rules) {
    const auto known = std::ranges::find(settings, rule.name, &Setting::name);
    if (rule.kernel != "*" || rule.name == option::kDumpDir) {
      return Invalid("kiln bisect takes options that change code, and writes the rules itself");
    }
    if (known == settings.end()) {
      settings.push_back(rule);
    } else if (rule.appends) {
      Append(known->values, rule.values);
    } else {
      known->values = rule.values;
    }
  }
  return settings;
}

template <class... Args>
Error BlameNothing(fmt::format_string<Args...> reason, Args&&... arguments) {
  return Fail(ErrorCode::kNotFound, "no kernel is to blame: {}",
              Fmt(reason, std::forward<Args>(arguments)...));
}

std::string Bulleted(std::string_view title, const std::set<std::string>& items) {
  constexpr size_t kMostItems = 5;
  std::string text = items.empty() ? "" : Fmt("\n{}", title);
  size_t count = 0;
  for (const std::string& item : items) {
    if (++count <= kMostItems) text += Fmt("\n  {}", OnOneLine(item));
  }
  return count > kMostItems ? Fmt("{}\n  and {} more", text, count - kMostItems) : text;
}

class Bisection {
 public:
  Bisection(Runs& runs, Options options, std::vector<Setting> settings, std::string folder)
      : runs_(runs),
        options_(std::move(options)),
        settings_(std::move(settings)),
        folder_(std::move(folder)) {
    for (const Option& option : options_) {
      shown_ += Fmt("{}{}={}", shown_.empty() ? "" : " ", option.name, option.values[0]);
    }
  }

  // Returns the rules, which have been checked.
  Result<std::string> Run() {
    KILN_TRY(CompareWholePrograms());
    KILN_TRY(const std::vector<size_t> found, Search());
    for (const size_t index : found) {
      culprits_.push_back(suspects_[index]);
      patterns_.push_back(ShortestPattern(suspects_[index], suspects_));
    }
    KILN_TRY(narrowed_, Narrow(settings_, [&](const std::vector<Setting>& settings) {
               Strings words;
               for (const Setting& each : settings)
                 words.push_back(each.name + "=" + Join(each.values, " "));
               return BehavesAsWith(
                   {"narrowing to " + Join(words, " "), RulesText(patterns_, settings)});
             }));
    const std::string rules = RulesText(patterns_, narrowed_.settings);
    KILN_TRY(Confirm(rules));
    return rules;
  }

  std::string Findings() const {
    const size_t count = culprits_.size();
    std::string text = Fmt("Without {} the command {}, and with it the command {}.\n", shown_,
                           without_.ToString(), with_.ToString());
    text += count == 1
                ? Fmt("1 of {} kernels makes that difference:\n", suspects_.size())
                : Fmt("{} of {} kernels make that difference together:\n", count, suspects_.size());
    for (const Suspect& culprit : culprits_) text += Describe(culprit);
    if (!narrowed_.parts.empty())
      text += Fmt("What matters is {}.\n", Join(narrowed_.parts, ", and "));
    std::set<std::string> widened;
    for (const LogLine& line : runs_.LogOf("rules")) {
      std::ranges::copy_if(
          line.warnings, std::inserter(widened, widened.end()),
          [](const std::string& warning) { return Contains(warning, kHoldsForAll); });
    }
    if (widened.empty()) return text;
    return text +
           Bulleted("The cause may be another kernel of the same module:", widened).substr(1) +
           "\n";
  }

 private:
  Result<bool> BehavesAsWith(const Trial& trial) {
    KILN_TRY(const RunVerdict verdict, runs_.Run(trial));
    return verdict == with_;
  }

  static Error Flaky(const RunVerdict& first, const RunVerdict& later) {
    return BlameNothing(
        "the command is flaky. With the same kernels it {} in one run, and {} in another",
        first.ToString(), later.ToString());
  }

  // What the log of a run says of compiles that the option has not reached.
  std::string Losses(std::string_view run) const {
    std::set<std::string> bypasses, no_effect;
    for (const LogLine& line : runs_.LogOf(run)) {
      if (!line.bypass.empty()) bypasses.insert(Fmt("{}: {}", line.name, line.bypass));
      if (line.bypass.empty()) no_effect.insert(line.no_effect.begin(), line.no_effect.end());
    }
    return Bulleted("These went around Kiln:", bypasses) + Bulleted("Kiln has warned:", no_effect);
  }

  Status CompareWholePrograms() {
    KILN_TRY(without_, runs_.Run({"without the option", "", {}, "without", true}));
    KILN_TRY(const RunVerdict again, runs_.Run({"the same again", "", {}, "without-again", true}));
    if (again != without_) return Flaky(without_, again);
    KILN_TRY(with_, runs_.Run({"with " + shown_, "", options_, "with", true}));
    suspects_ =
        SuspectsIn({runs_.LogOf("without"), runs_.LogOf("without-again"), runs_.LogOf("with")});
    if (with_ != without_) return {};
    return BlameNothing(
        "{} makes no difference. Either way the command {}{}. Its messages are in {}{}", shown_,
        with_.ToString(), suspects_.empty() ? ", and Kiln sees it compile no kernel" : "",
        runs_.PathOf("with", "err"), Losses("with"));
  }

  Result<std::vector<size_t>> Search() {
    const auto test = [&](const std::vector<size_t>& set) {
      Strings patterns;
      for (const size_t index : set) patterns.push_back(suspects_[index].Pattern());
      return BehavesAsWith(
          {Fmt("{} of {} kernels", set.size(), suspects_.size()), RulesText(patterns, settings_)});
    };
    std::vector<size_t> found(suspects_.size());
    std::iota(found.begin(), found.end(), 0);
    // Where the cause may well have gone around Kiln, one run can spare the whole search.
    const std::vector<LogLine> log = runs_.LogOf("with");
    const auto is_seen = [](const LogLine& line) { return line.bypass.empty(); };
    KILN_TRY(const bool may_be_found,
             found.empty() || std::ranges::all_of(log, is_seen) ? true : test(found));
    if (may_be_found) {
      KILN_TRY(found, FindCulprits(suspects_.size(), test));
      if (!found.empty()) return found;
    }
    KILN_TRY(const RunVerdict again,
             runs_.Run({"with " + shown_ + " again", "", options_, "with-again"}));
    if (again != with_) return Flaky(with_, again);
    return BlameNothing(
        "{} makes a difference, but not as a rule for all {} kernels that Kiln has seen. So the "
        "cause "
        "went around Kiln, or a variable or the program overrules the config file{}",
        shown_, suspects_.size(), Losses("with"));
  }

  // A flaky command leads any search somewhere, so the result must hold in runs of its own.
  Status Confirm(const std::string& rules) {
    const auto dumping = [&](const char* side, std::vector<Setting> settings) {
      settings.push_back({.name = option::kDumpDir.name, .values = {JoinPath(folder_, side)}});
      return RulesText(patterns_, settings);
    };
    const std::pair<Trial, RunVerdict> checks[] = {
        {{"checking with the rules", dumping("with", narrowed_.settings), {}, "rules", true},
         with_},
        {{"checking without", dumping("without", {}), {}, "no-rules", true}, without_},
        {{"checking without again", "", {}, "no-rules-again"}, without_},
        {{"checking with the rules again", rules, {}, "rules-again"}, with_}};
    for (const auto& [trial, expected] : checks) {
      KILN_TRY(const RunVerdict verdict, runs_.Run(trial));
      if (verdict != expected) return Flaky(expected, verdict);
    }
    return {};
  }

  std::string Describe(const Suspect& culprit) const {
    std::string text = Fmt("  {}\n", OnOneLine(culprit.digest_varies ? culprit.kernel.ReadableName()
                                                                     : culprit.kernel.Label()));
    for (const char* side : {"without", "with"}) {
      std::string name = culprit.kernel.FolderName();
      for (const std::string& each :
           culprit.digest_varies ? ListFolder(JoinPath(folder_, side)) : Strings()) {
        if (each.starts_with(name.substr(0, name.rfind('@') + 1))) name = each;
      }
      const std::string folder = Fmt("{}/{}/{}", folder_, side, name);
      Strings files = ListFolder(folder);
      std::ranges::reverse(files);  // The source comes first.
      for (const std::string& file : files) {
        const bool is_source = file.starts_with("source");
        if (is_source && std::string_view(side) == "with") continue;
        text += Fmt("    {:13}{}/{}\n", is_source ? "source:" : Fmt("PTX {}:", side), folder, file);
      }
    }
    return text;
  }

  Runs& runs_;
  const Options options_;
  const std::vector<Setting> settings_;
  const std::string folder_;
  std::string shown_;  // The options, as the user gave them.
  RunVerdict without_, with_;
  std::vector<Suspect> suspects_, culprits_;
  Strings patterns_;  // Of the culprits.
  Narrowed narrowed_;
};

Status CheckOutput(const Arguments& arguments, const std::string& path, const std::string& config) {
  if (IsFolder(path)) return Invalid("-o names the file of rules, and {} is a folder", path);
  if (!config.empty() && RealPath(path) == RealPath(config)) {
    return Invalid("{} is the config file that the rules will extend; give -o another name", path);
  }
  const Result<std::string> old = ReadFile(path);
  if (arguments.output.empty() && old && !old->starts_with(kRulesHeading)) {
    return Invalid("{} exists, and kiln bisect has not written it; name the rules' file by -o",
                   path);
  }
  return {};
}

}  // namespace

Result<int> Bisect(const Arguments& arguments) {
  KILN_TRY(const Options options, ParseSettings(arguments));
  KILN_TRY(std::vector<Setting> settings, SettingsOf(options));
  KILN_TRY(Context::Create(arguments));  // Each run would fail on a bad policy.
  const Environment environment = CurrentEnvironment();
  if (!IsFile(FindProgram(arguments.values[0], Variable(environment, "PATH")))) {
    return Invalid("there is no program {}", arguments.values[0]);
  }
  std::string config;
  KILN_TRY(const RawSettings own_settings, ReadConfigFile(arguments.config, environment, config));
  const std::string path = arguments.output.empty() ? "rules.toml" : arguments.output;
  KILN_TRY(CheckOutput(arguments, path, config));
  config = own_settings.empty() ? "" : JoinPath(CurrentFolder(), config);

  Hasher identity;
  identity.Add(ShellJoin(arguments.values)).Add(ShellJoin(arguments.settings)).Add(CurrentFolder());
  identity.Add(arguments.compares_output ? 1 : 0);
  for (const RawSetting& raw : own_settings)
    identity.Add(raw.option.name).Add(ShellJoin(raw.option.values));
  for (const std::string& word : arguments.values) {
    // An edited script is another command. Any other file may be one that the command writes.
    const bool is_script = word.ends_with(".py") || word.ends_with(".sh");
    if (const Result<Digest> content = is_script ? HashFile(word) : Error()) identity.Add(*content);
  }
  const std::string folder = JoinPath(CurrentFolder(), path + ".bisect");
  KILN_TRY(Runs runs, Runs::Open({arguments.values, folder, config, identity.digest().Hex(),
                                  arguments.compares_output}));

  Bisection bisection(runs, options, std::move(settings), folder);
  const Result<std::string> rules = bisection.Run();
  if (Runs::interruption() != 0) {
    if (!rules) Report(rules.error());
    return 128 + Runs::interruption();
  }
  if (rules) {
    KILN_TRY(WriteFile(
        path, Fmt("{} --set {}\n{}{}", kRulesHeading,
                  OnOneLine(Join(arguments.settings, " --set ")), ExtendsLine(config), *rules)));
  }
  if (rules || rules.error().code == ErrorCode::kNotFound) runs.Finish();
  if (!rules) return rules.error();
  Print(
      Fmt("{}These rules, which are in {}, gave that result in two more runs:\n{}\nUse them with: "
          "kiln exec --config {} -- {}\n",
          bisection.Findings(), path, *rules, ShellJoin({path}), ShellJoin(arguments.values)));
  return 0;
}

}  // namespace kiln::cli
