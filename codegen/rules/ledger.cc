#include "kiln/codegen/rules/ledger.h"

#include <pthread.h>

#include <map>
#include <mutex>

#include "kiln/artifact/kernel_names.h"
#include "kiln/codegen/request/option_effects.h"
#include "kiln/support/this_process.h"
#include "kiln/support/work_file.h"

namespace kiln {
namespace {

// The program's own cache has the entry of the empty pattern.
struct LedgerEntry {
  std::string pattern;
  UnmatchedRule rule;
  bool has_matched = false;
  std::string mark;  // The file that shows a match in an earlier run.
  std::string session;

  void Fields(auto& archive) { archive(pattern, rule, has_matched, mark); }
};

struct Ledger {
  static Ledger& OfProcess() {
    // Never destroyed, since threads may compile while the process exits.
    static Ledger* ledger = [] {
      pthread_atfork(nullptr, nullptr, [] { ledger = new Ledger; });
      return new Ledger;
    }();
    return *ledger;
  }

  std::mutex mutex;
  std::map<std::string, LedgerEntry> entries;
};

void Publish(const LedgerEntry& entry) {
  if (entry.session.empty()) return;
  const std::string name = Fmt("rule-{}-{}", Hash(entry.pattern).Hex(), ProcessId());
  std::ignore = PublishFile(JoinPath(entry.session, name), Seal(Encode(entry)));
}

std::string NamesakeOf(const std::string& pattern, std::span<const NamedKernel> kernels) {
  const std::string name = pattern.substr(0, pattern.rfind('@'));
  if (name == pattern || name.empty()) return "";
  for (const NamedKernel& kernel : kernels) {
    if (KernelMatcher(kernel.name, "").Matches(name)) return kernel.Label();
  }
  return "";
}

void Merge(const LedgerEntry& other, LedgerEntry& entry) {
  if (entry.rule.text.empty()) entry = other;
  entry.has_matched = entry.has_matched || other.has_matched;
  if (entry.rule.namesake.empty()) entry.rule.namesake = other.rule.namesake;
  if (entry.rule.strict_origin.empty()) entry.rule.strict_origin = other.rule.strict_origin;
}

}  // namespace

void NoteRules(const CallPolicy& policy, std::span<const NamedKernel> kernels,
               const LedgerFolders& folders) {
  Ledger& ledger = Ledger::OfProcess();
  const std::scoped_lock lock(ledger.mutex);
  for (const Setting& rule : policy.settings.rules) {
    if (!rule.is_reported) continue;
    LedgerEntry& entry = ledger.entries[rule.kernel];
    if (entry.has_matched) continue;
    const std::string before = Encode(entry);
    if (entry.pattern.empty()) {
      entry = {.pattern = rule.kernel,
               .rule = {ShowSetting(rule, *policy.table->Find(rule.name))},
               .session = folders.session};
    }
    if (!folders.lasting.empty()) {
      entry.mark = Fmt("{}/{}.rule", folders.lasting, Hash(rule.kernel).Hex());
    }
    if (policy.strict) entry.rule.strict_origin = policy.policy.Origin(option::kStrict);
    if (entry.rule.namesake.empty()) entry.rule.namesake = NamesakeOf(rule.kernel, kernels);
    entry.has_matched = std::ranges::any_of(
        kernels, [&](const NamedKernel& kernel) { return Contains(kernel.rules, rule.kernel); });
    if (entry.has_matched && !entry.mark.empty()) WriteWorkFile(entry.mark, Encode(true));
    if (Encode(entry) != before) Publish(entry);
  }
}

void NoteProgramsCache(const LedgerFolders& folders) {
  Ledger& ledger = Ledger::OfProcess();
  const std::scoped_lock lock(ledger.mutex);
  const auto [entry, is_new] =
      ledger.entries.try_emplace("", LedgerEntry{.has_matched = true, .session = folders.session});
  if (is_new) Publish(entry->second);
}

Verdict CloseLedger(const std::string& session) {
  Ledger& ledger = Ledger::OfProcess();
  const std::scoped_lock lock(ledger.mutex);
  std::map<std::string, LedgerEntry> all;
  for (const auto& [pattern, entry] : ledger.entries) {
    if (entry.session.empty() || entry.session == session) all[pattern] = entry;
  }
  for (const std::string& name : session.empty() ? Strings() : ListFolder(session)) {
    LedgerEntry entry;
    if (name.starts_with("rule-") && ReadWorkFile(JoinPath(session, name), entry)) {
      Merge(entry, all[entry.pattern]);
    }
  }
  std::vector<UnmatchedRule> unmatched;
  for (const auto& [pattern, entry] : all) {
    bool has_matched = entry.has_matched;
    if (!has_matched && all.contains("") && entry.rule.namesake.empty()) {
      ReadWorkFile(entry.mark, has_matched);
    }
    if (has_matched) continue;
    unmatched.push_back(entry.rule);
    ledger.entries.erase(pattern);
  }
  return JudgeUnmatched(unmatched);
}

}  // namespace kiln
