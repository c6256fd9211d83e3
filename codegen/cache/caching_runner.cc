#include "kiln/codegen/cache/caching_runner.h"

#include <algorithm>
#include <thread>

#include "kiln/codegen/cache/history.h"
#include "kiln/codegen/cache/relocation.h"

namespace kiln {
namespace {

using std::chrono::milliseconds;

// After this, whoever is running the same job is taken to be stuck. A program's own command may be
// one of the builds that take many minutes.
milliseconds LongestWaitForOthers(const Job& job) {
  return std::chrono::minutes(job.goal.command ? 20 : 2);
}

// The memory holds each entry as it is for one placement.
Digest MemoryKeyOf(const Job& job) {
  return {job.key->high ^ job.place.high,
          job.key->low ^ job.place.low ^ (job.ignores_paths ? 1 : 0)};
}

Facts FactsOfHit(const std::shared_ptr<const Entry>& entry) {
  const auto& toolkit = entry->toolkit_files;
  return {.ending = Ending::kDone,
          .record = {entry, &entry->record},
          .cache = CacheStatus::kHit,
          .own_files_of_hit = {entry, &entry->own_files},
          .toolkit_files_of_hit = {toolkit, toolkit != nullptr ? &toolkit->files() : nullptr}};
}

}  // namespace

const Description& CachingRunner::Search::Describe() {
  if (!description) description = job.describe(job);
  return *description;
}

CachingRunner::CachingRunner(Config config, JobRunner& next)
    : config_(std::move(config)),
      next_(next),
      readable_(config_.layers),
      memory_(config_.memory_capacity),
      hashes_([disk = config_.disk] { return disk != nullptr ? disk->WorkDir() : ""; }) {
  if (config_.disk != nullptr)
    readable_.insert(readable_.begin(), writable_.emplace_back(config_.disk));
  if (config_.remote != nullptr) readable_.push_back(writable_.emplace_back(config_.remote));
}

Facts CachingRunner::Run(Job job) {
  if (!job.key) return next_.Run(std::move(job));
  Facts facts = FindOrRun(job);
  if (facts.ending != Ending::kBusy && !job.sources.empty()) {
    const std::scoped_lock lock(mutex_);
    facts.cache_trouble = std::exchange(untold_trouble_, {});
  }
  return facts;
}

Facts CachingRunner::FindOrRun(Job& job) {
  Search search = {job};
  if (const std::shared_ptr<const Entry> entry = Find(search)) return FactsOfHit(entry);
  if (job.deadline.HasPassed()) return Facts::Failure(job.Interrupted("waiting for its turn"));
  std::optional<Locks> locks;
  milliseconds waited(0);
  for (milliseconds pause(1); waited <= LongestWaitForOthers(job);
       pause = std::min(pause * 2, milliseconds(16))) {
    locks = TryLock(job);
    if (locks) break;
    if (!job.may_wait) return {.ending = Ending::kBusy};
    if (job.deadline.Poll()) {
      return Facts::Failure(job.Interrupted("waiting for an equal compile elsewhere"));
    }
    std::this_thread::sleep_for(pause);
    waited += pause;
  }
  // The locks' last holder may just have finished.
  if (const std::shared_ptr<const Entry> entry = Find(search)) return FactsOfHit(entry);
  if (job.deadline.HasPassed()) return Facts::Failure(job.Interrupted("waiting for its turn"));
  if (!job.refuses_miss) return RunAndStore(search);
  return {.cache = CacheStatus::kMiss, .miss_reason = WhyMissed(search), .is_refused = true};
}

Facts CachingRunner::RunAndStore(Search& search) {
  Job& job = search.job;
  const Placement& placement = search.Describe().placement;
  const std::string miss_reason = WhyMissed(search);
  if (config_.disk != nullptr) job.work_dir = config_.disk->WorkDir();
  job.work_dir_lasts = !job.work_dir.empty();
  Facts facts = next_.Run(job);
  facts.cache = CacheStatus::kMiss;
  facts.miss_reason =
      facts.uncacheable.empty() ? miss_reason : "it may not be stored: " + facts.uncacheable;
  if (facts.ending == Ending::kDone && facts.uncacheable.empty()) {
    const std::string body = EncodeBody(facts, job.place, placement);
    const StoredEntry entry = {
        .key = *job.key, .variant = VariantOf(facts.dependencies, job.place), .body = body};
    if (memory_.is_on()) memory_.Add(MemoryKeyOf(job), decoder_.Decode(entry));
    bool is_stored = false;
    for (Store* store : writable_) {
      const Status status = entry.PutInto(*store, job.deadline.end());
      if (!status) NoteTrouble(job, *store, status.error().message);
      is_stored = is_stored || status;
    }
    if (!is_stored) facts.uncacheable = "no cache_dir or cache_url has taken it";
  } else if (job.work_dir_lasts && facts.ending != Ending::kBusy) {
    config_.disk->CountWorkFiles();
  }
  if (facts.ending == Ending::kDone) AddToHistory(search, facts.uncacheable);
  return facts;
}

std::shared_ptr<const Entry> CachingRunner::Find(Search& search) {
  const Digest memory_key = MemoryKeyOf(search.job);
  for (std::shared_ptr<const Entry>& entry : memory_.Find(memory_key)) {
    if (auto fitted = Fit(std::move(entry), search)) return std::move(*fitted);
  }
  for (Store* store : readable_) {
    if (std::shared_ptr<const Entry> entry = FindInStore(search, *store)) {
      memory_.Add(memory_key, entry);
      return entry;
    }
  }
  return nullptr;
}

Result<std::shared_ptr<const Entry>> CachingRunner::Fit(std::shared_ptr<const Entry> entry,
                                                        Search& search) {
  const Job& job = search.job;
  std::optional<std::string> change = entry->variables.FirstChange(config_.environment);
  if (!change && entry->place == job.place) {
    change = entry->FirstChangedFile(job.folder, hashes_);
    if (!change) return entry;
  } else if (!change) {
    Result<Entry> moved = Relocate(*entry, job, search.Describe().placement, hashes_);
    if (moved) return std::make_shared<const Entry>(std::move(*moved));
    change = moved.error().message;
  }
  // The nearest entry is the one with the fewest files that differ.
  const auto has_changed = [&](const FileSet::File& file) {
    const std::optional<FileSet::File> now = hashes_.Of(JoinPath(job.folder, file.path));
    return !now || now->content != file.content;
  };
  const ptrdiff_t distance = Contains(*change, "cache_ignores_paths") ? 0
                             : entry->place == job.place
                                 ? std::ranges::count_if(entry->own_files.files, has_changed)
                                 : std::ssize(entry->own_files.files);
  if (search.miss_reason.empty() || distance < search.distance) {
    search.miss_reason = *change;
    search.distance = distance;
  }
  return Error();
}

std::shared_ptr<const Entry> CachingRunner::FindInStore(Search& search, Store& store) {
  const Job& job = search.job;
  const Digest& key = *job.key;
  const auto take = [&](std::shared_ptr<const Entry> entry, const std::string& bytes) {
    const Result<std::shared_ptr<const Entry>> fitted = Fit(std::move(entry), search);
    if (fitted && &store == config_.remote && config_.disk != nullptr) {
      const Status status = StoredEntry::Parse(bytes)->PutInto(*config_.disk, job.deadline.end());
      if (!status) NoteTrouble(job, *config_.disk, status.error().message);
    }
    return fitted ? *fitted : nullptr;
  };
  std::vector<Digest> older;
  // These wait until no entry of the job's own placement fits, since they take longer to check.
  std::vector<std::pair<std::shared_ptr<const Entry>, std::string>> from_elsewhere;
  for (size_t i = 0; i <= older.size(); ++i) {
    auto bytes = store.Get(i == 0 ? key : KeyOfVariant(key, older[i - 1]), job.deadline.end());
    if (!bytes) NoteTrouble(job, store, bytes.error().message);
    if (!bytes || !bytes->has_value()) continue;
    const std::optional<StoredEntry> stored = StoredEntry::Parse(**bytes);
    std::shared_ptr<const Entry> entry =
        stored && stored->key == key ? decoder_.Decode(*stored) : nullptr;
    if (entry == nullptr) {
      NoteTrouble(job, store, "an entry is damaged");
      if (search.miss_reason.empty()) search.miss_reason = "its entry is damaged";
      continue;
    }
    if (i == 0) older = stored->older;
    if (entry->place != job.place) {
      from_elsewhere.emplace_back(std::move(entry), std::move(**bytes));
    } else if (auto found = take(std::move(entry), **bytes)) {
      return found;
    }
  }
  for (auto& [entry, bytes] : from_elsewhere) {
    if (auto found = take(std::move(entry), bytes)) return found;
  }
  return nullptr;
}

std::string CachingRunner::WhyMissed(Search& search) {
  if (!search.miss_reason.empty() || search.job.sources.empty()) return search.miss_reason;
  if (readable_.empty()) return "it is not in memory, and the cache on disk is off";
  const Description& description = search.Describe();
  History history;
  for (Store* store : readable_) {
    const auto bytes =
        store->Get({description.input, /*names_history=*/true}, search.job.deadline.end());
    if (bytes && *bytes) history.Read(**bytes);
  }
  return history.WhyMissed(description.traits);
}

// It only explains later misses, so trouble with it is not worth a warning.
void CachingRunner::AddToHistory(Search& search, const std::string& uncacheable) {
  if (search.job.sources.empty()) return;
  const Description& description = search.Describe();
  const StoreKey key(description.input, /*names_history=*/true);
  for (Store* store : writable_) {
    History history;
    const auto bytes = store->Get(key, search.job.deadline.end());
    if (bytes && *bytes) history.Read(**bytes);
    history.Add(description.traits, uncacheable);
    std::ignore = store->Put(key, history.Serialize(), search.job.deadline.end());
  }
}

std::optional<CachingRunner::Locks> CachingRunner::TryLock(const Job& job) {
  const Digest key = *job.key;
  if (const std::scoped_lock lock(mutex_); !running_.insert(key).second) return std::nullopt;
  Locks locks;
  locks.emplace_back(this, [key](CachingRunner* runner) {
    const std::scoped_lock lock(runner->mutex_);
    runner->running_.erase(key);
  });
  for (Store* store : writable_) {
    Result<Store::Lock> lock = store->TryLock(key, job.deadline.end());
    if (lock && *lock == nullptr) return std::nullopt;
    if (lock) {
      locks.push_back(std::move(*lock));
    } else {
      NoteTrouble(job, *store, lock.error().message);
    }
  }
  return locks;
}

void CachingRunner::NoteTrouble(const Job& job, const Store& store, const std::string& cause) {
  if (job.deadline.HasPassed()) return;  // The store was only cut short.
  const std::scoped_lock lock(mutex_);
  if (troubled_.insert(&store).second) untold_trouble_.push_back({store.Name(), cause});
}

}  // namespace kiln
