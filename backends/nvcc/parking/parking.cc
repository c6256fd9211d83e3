#include "kiln/backends/nvcc/parking/parking.h"

#include <algorithm>

#include "kiln/backends/nvcc/parking/source_names.h"
#include "kiln/backends/nvcc/preprocessed.h"
#include "kiln/config/flags.h"
#include "kiln/support/memory.h"
#include "kiln/support/this_process.h"
#include "kiln/support/wire.h"

namespace kiln::nvcc {
namespace {

using Clock = std::chrono::steady_clock;

constexpr size_t kMostParked = 4;
// After this many front ends that served only one compile, a preamble must come twice.
constexpr int kMostParkedInVain = 4;
constexpr size_t kMostSeenPreambles = 4096;

// A worker may always use its share of a quarter of the memory, and more while half of it is free.
bool HasRoomFor(uint64_t held, uint64_t more) {
  return held + more <= UsableMemory() / 4 / UsableCores() ||
         AvailableMemory() >= (UsableMemory() / 2) + more;
}

// Whether skipping `skipped` bytes of a preamble is nearly as good as skipping all of it.
bool IsMostOf(size_t skipped, size_t whole) { return skipped >= whole / 10 * 8; }

bool HasLineInformation(const Command& command) {
  return command.Has("-generate-line-info") || command.Has("--generate-line-info");
}

Digest IdentityOf(const Parking::Input& input) {
  const Command& command = input.command;
  Hasher hasher;
  hasher.Add(Encode(WithPlaceholders(command).words));
  hasher.Add(Encode(Stat(command.words[0]).value_or(FileStatus()).stamp));
  for (const char* name : {"LD_LIBRARY_PATH", "LD_PRELOAD", "NVVMIR_LIBRARY_DIR"}) {
    hasher.Add(Variable(input.environment, name));
  }
  if (HasLineInformation(command) || NamesFor(command).empty()) {
    hasher.Add(Encode(command.words, CurrentFolder()));
  }
  return hasher.digest();
}

Error HoldsOldName() { return {ErrorCode::kUnsupported, "it holds the name of an earlier source"}; }

// An external definition in the preamble fixes the module's id. Where nothing but the PTX holds
// that, a start of the same length can take the place of the old one, also in mangled names.
Status RenameInPtx(const std::string& path, const std::string& old_start,
                   const std::string& start) {
  KILN_TRY(const std::string ptx, ReadFile(path));
  if (Contains(ptx, "kiln_placeholder")) return HoldsOldName();
  if (old_start == start || !Contains(ptx, old_start)) return {};
  if (old_start.size() != start.size()) return HoldsOldName();
  return WriteFile(path, ReplaceAll(ptx, old_start, start));
}

std::chrono::milliseconds Since(Clock::time_point start) {
  return std::chrono::duration_cast<std::chrono::milliseconds>(Clock::now() - start);
}

}  // namespace

// CUTLASS with torch is 9 MB of text, and takes 3 GB.
uint64_t MemoryOfFrontEnd(size_t text_size) { return uint64_t{text_size} * 300; }

Status Parking::Allow(const Step& step, const Plan& plan) {
  if (!step.Get(option::kShortcuts)) return Invalid("shortcuts is false");
  if (!step.Get(option::kPrecompilePreamble)) return Invalid("precompile_preamble is false");
  if (!kIsTestedProcessor) return Invalid("Kiln parks front ends only on x86-64");
  if (step.raw().is_isolated == 0) return Invalid("there is no worker to hold it");
  if (step.Tools("parking").empty()) return Invalid("libkiln_parking.so is not installed");
  // With these, a parked front end was seen to give other symbols or debug information.
  for (const Command& command : plan.commands) {
    for (const std::string& word : command.words) {
      if (IsOneOf(word, "--device-c -olto")) return Invalid("the output will be linked");
      if (word == "-show-src") return Invalid("its PTX quotes the source");
      if (IsDebugFlag(word) || word == "--debug_mode" ||
          (command.IsFrontEnd() && Contains(word, "-split-c"))) {
        return Invalid("debug or split_compile is set");
      }
    }
  }
  return {};
}

Result<Parking::Outcome> Parking::Run(const Input& input) {
  const Digest identity = IdentityOf(input);
  std::list<Parked> taken;
  KILN_TRY(const size_t offset, Choose(input, identity, taken));
  Outcome outcome = {.has_parked = taken.empty()};
  if (outcome.has_parked) {
    KILN_TRY(taken.emplace_back(), Park(input, identity, offset));
  }
  const Parked& parked = taken.front();
  const auto start = Clock::now();
  Result<std::string> log = Finish(parked, input);
  // A fork spends about a quarter of its front end's time in copying pages.
  outcome.saved =
      outcome.has_parked ? -std::min(Since(start), parked.time_to_park) / 4 : parked.time_to_park;

  const std::scoped_lock lock(mutex_);
  if (log && !outcome.has_parked) parked_in_vain_ = 0;
  // One that does not serve another name would make every such compile run twice.
  if (!log && log.error().code == ErrorCode::kUnsupported) taken.front().may_rename = false;
  parked_.splice(parked_.begin(), taken);
  KILN_TRY(outcome.log, std::move(log));
  return outcome;
}

Result<size_t> Parking::Choose(const Input& input, const Digest& identity,
                               std::list<Parked>& taken) {
  const std::optional<PreambleEnd> end = FindPreambleEnd(input.text, input.quoted_name);
  if (!end) return Invalid("the end of the preamble was not found");
  // With the marker that ends it, by which `FindPreambleEnd` knows it again.
  const std::string_view start = input.text.substr(0, input.text.find('\n', end->offset) + 1);
  size_t offset = end->offset;

  const std::scoped_lock lock(mutex_);
  std::erase_if(parked_, [](const Parked& parked) { return !parked.front_end->IsWaiting(); });
  for (auto each = parked_.begin(); each != parked_.end(); ++each) {
    const bool has_same_names =
        each->quoted_name == input.quoted_name && each->names == NamesFor(input.command);
    // Mangled names hold the id's length.
    const bool id_fits = each->module_id.empty() ||
                         each->start_of_id.size() == StartOfModuleId(input.command).size();
    if (each->identity != identity || !(has_same_names || (each->may_rename && id_fits))) continue;
    const std::string read = RenameInMarkers(each->preamble, each->quoted_name, input.quoted_name);
    const size_t common = std::ranges::mismatch(read, start).in1 - read.begin();
    if (common == read.size() && IsMostOf(common, end->offset) &&
        start.substr(common).starts_with("# ")) {
      taken.splice(taken.end(), parked_, each);
      return common;
    }
    // Sources that differ only before a last, small include are better served from an earlier one.
    const auto shared = FindPreambleEnd(start.substr(0, common), input.quoted_name);
    if (shared && IsMostOf(shared->offset, end->offset)) offset = shared->offset;
  }

  if (seen_preambles_.size() > kMostSeenPreambles) seen_preambles_.clear();
  const std::string nameless = RenameInMarkers(start.substr(0, offset), input.quoted_name, "");
  const bool is_new = seen_preambles_.insert(Hasher().Add(identity).Add(nameless).digest()).second;
  if (is_new && parked_in_vain_ >= kMostParkedInVain) {
    return Invalid("the latest parked ones were not used again");
  }
  if (is_new && !input.has_spare_core) return Invalid("other compiles keep every core busy");
  if (!HasRoomFor(0, MemoryOfFrontEnd(offset))) {
    return Invalid("there is too little memory to hold it");
  }
  ++parked_in_vain_;
  return offset;
}

Result<Parking::Parked> Parking::Park(const Input& input, const Digest& identity, size_t offset) {
  const Command& command = input.command;
  Parked parked = {.identity = identity,
                   .preamble = std::string(input.text.substr(0, offset)),
                   .quoted_name = input.quoted_name,
                   .names = NamesFor(command),
                   .start_of_id = StartOfModuleId(command)};
  const bool has_placeholders = !parked.names.empty() && !HasLineInformation(command);
  if (has_placeholders) KILN_TRY(WriteFile(input.path + ".names", parked.names));
  KILN_TRY(WriteFile(input.path, input.text));
  const auto start = Clock::now();
  KILN_TRY(parked.front_end,
           ParkedFrontEnd::Start(has_placeholders ? WithPlaceholders(command).words : command.words,
                                 input.environment, input.path, offset));
  parked.time_to_park = Since(start);
  if (parked.front_end->has_used_module_id()) {
    KILN_TRY(parked.module_id, ReadFile(command.ValueOf("--module_id_file_name")));
  }
  // The source's own code could have asked for its file's name without the preprocessor.
  const bool may_know_name = HasCodeOf(parked.preamble, parked.quoted_name) &&
                             (Contains(parked.preamble, "__builtin_FILE") ||
                              Contains(parked.preamble, "__builtin_source_location"));
  parked.may_rename =
      has_placeholders && !may_know_name && (parked.module_id.empty() || input.is_only_front_end);
  return parked;
}

Result<std::string> Parking::Finish(const Parked& parked, const Input& input) {
  const Command& command = input.command;
  const bool is_renamed = parked.quoted_name != input.quoted_name;
  const size_t offset =
      RenameInMarkers(parked.preamble, parked.quoted_name, input.quoted_name).size();
  // The front end quotes lines of its preamble from this file, so those must stay where they were.
  KILN_TRY(WriteFile(input.path, parked.preamble + std::string(input.text.substr(offset))));
  if (!parked.names.empty() && !HasLineInformation(command)) {
    KILN_TRY(WriteFile(input.path + ".names", NamesFor(command)));
  }
  const std::string id_file = command.ValueOf("--module_id_file_name");
  if (!parked.module_id.empty() && command.Has("--gen_module_id_file")) {
    KILN_TRY(PublishFile(id_file, parked.module_id));
  }
  KILN_TRY(std::string log, parked.front_end->Finish());

  const std::string old_name = parked.quoted_name.substr(1, parked.quoted_name.size() - 2);
  if (is_renamed && (Contains(log, old_name + "(") || Contains(log, " of " + old_name))) {
    return HoldsOldName();
  }
  if (input.is_only_front_end) {
    KILN_TRY(RenameInPtx(command.ValueOf("-o"), parked.start_of_id, StartOfModuleId(command)));
    return log;
  }
  KILN_TRY(const std::string id, ReadFile(id_file));
  if ((!parked.names.empty() && !id.starts_with(StartOfModuleId(command))) ||
      (!parked.module_id.empty() && id != parked.module_id)) {
    return HoldsOldName();
  }
  if (is_renamed && command.kind == Command::kHostFrontEnd) {
    const std::string path = command.ValueOf("--gen_c_file_name");
    KILN_TRY(const std::string code, ReadFile(path));
    KILN_TRY(WriteFile(path, RenameInMarkers(code, parked.quoted_name, input.quoted_name)));
  }
  return log;
}

void Parking::Tidy(bool has_spare_core) {
  if (parked_.size() > kMostParked) parked_.resize(kMostParked);
  uint64_t held = 0;
  for (const Parked& each : parked_) held += each.front_end->ResidentBytes();
  while (!parked_.empty() && !HasRoomFor(held, 0)) {
    held -= std::min(held, parked_.back().front_end->ResidentBytes());
    parked_.pop_back();
  }
  // The copies are worth their memory only while front ends get used again. The first object of a
  // build, which parks two, gets the benefit of the doubt.
  if (parked_in_vain_ > 2 || !has_spare_core || !HasRoomFor(held, held)) return;
  for (const Parked& each : parked_) each.front_end->ForkAhead();
}

}  // namespace kiln::nvcc
