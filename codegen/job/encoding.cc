#include "kiln/codegen/job/encoding.h"

#include "kiln/codegen/job/public_fields.h"
#include "kiln/support/wire.h"

namespace kiln {

void Fields(auto& archive, ToolCommand& v) {
  archive(v.backend, v.arguments, v.variables, v.options, v.view);
}
void Fields(auto& archive, Goal& v) {
  archive(v.arch, v.arch_is_of_device, v.output, v.is_link, v.command, v.is_for_mixing);
}
void Fields(auto& archive, Job& v) {
  archive(v.goal, v.folder, v.dump_folder, v.work_dir, v.work_dir_lasts, v.may_wait, v.crashed,
          v.shortcut_failed, v.is_background);
}

void Fields(auto& archive, UsedOption& v) { archive(v.name, v.values); }
void Fields(auto& archive, IgnoredOption& v) { archive(v.name, v.item, v.reason); }
void Fields(auto& archive, StepFacts& v) {
  archive(v.backend, v.selection, v.on_behalf_of, v.source, v.scope, v.input, v.output, v.ending,
          v.trouble, v.is_on_route, v.flags, v.notes, v.honoured, v.ignored, v.approximations,
          v.withheld_variables, v.warnings);
}
void Fields(auto& archive, SourceFacts& v) { archive(v.name, v.format); }
void Fields(auto& archive, BackendFacts& v) { archive(v.declaration, v.is_available, v.status); }
void Fields(auto& archive, Record& v) {
  archive(v.contents, v.output, v.sources, v.steps, v.honoured_by_route, v.able_backends,
          v.warnings, v.seconds, v.device_is_too_new, v.backends, v.ptx_of_cubin, v.included);
}
void Fields(auto& archive, Dependencies& v) { archive(v.own_files, v.toolkit_files, v.variables); }
void Fields(auto& archive, TakenShortcut& v) { archive(v.name, v.saved_ms); }
void Fields(auto& archive, Facts& v) {
  archive(v.ending, v.error, v.dependencies, v.uncacheable, v.spoiled_worker, v.shortcuts);
}

std::string EncodeJob(const Job& job) { return Encode(job.sources, job.settings, job); }

bool DecodeJob(std::string_view bytes, ReceivedJob& received) {
  if (!Decode(bytes, received.sources, received.settings, received.job)) return false;
  received.job.sources = received.sources;
  received.job.settings = received.settings;
  return true;
}

std::string EncodeFacts(const Facts& facts) {
  return Encode(facts, facts.record != nullptr ? EncodeRecord(*facts.record) : "");
}

bool DecodeFacts(std::string_view bytes, Facts& facts) {
  std::string_view encoded_record;
  if (!Decode(bytes, facts, encoded_record)) return false;
  if (encoded_record.empty()) return facts.ending != Ending::kDone;
  const auto record = std::make_shared<Record>();
  facts.record = record;
  return DecodeRecord(encoded_record, *record);
}

std::string EncodePlacement(const Placement& v) {
  return Encode(v.roots, v.real_roots, v.source_paths, v.folder, v.debug_tails);
}

bool DecodePlacement(std::string_view bytes, Placement& v) {
  return Decode(bytes, v.roots, v.real_roots, v.source_paths, v.folder, v.debug_tails);
}

std::string EncodeRecord(const Record& record) { return Encode(record); }

bool DecodeRecord(std::string_view bytes, Record& record) { return Decode(bytes, record); }

}  // namespace kiln
