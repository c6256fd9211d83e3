#include "kiln/backends/nvcc/steps/schedule.h"

#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <thread>

#include "kiln/artifact/ptx_mix.h"
#include "kiln/backends/nvcc/steps/assembler.h"
#include "kiln/backends/nvcc/steps/early_host_compile.h"
#include "kiln/support/core_reservation.h"
#include "kiln/support/memory.h"
#include "kiln/support/this_process.h"

namespace kiln::nvcc {
namespace {

constexpr std::chrono::milliseconds kPollInterval(10);
constexpr int kMostAssemblerThreads = 8;
// Transparent huge pages speed a compiler up only once its heap has hundreds of megabytes.
constexpr size_t kTextForHugePages = size_t{3} << 20;
// GCC collects no garbage while its heap is smaller than this.
constexpr uint64_t kGccDefaultLeastHeap = uint64_t{128} << 20;

class Scheduler {
 public:
  explicit Scheduler(const Schedule& schedule)
      : schedule_(schedule),
        plan_(schedule.plan),
        tasks_(plan_.commands.size()),
        ends_(plan_.commands.size()),
        may_compile_host_early_(schedule.may_overlap && EarlyHostCompile::Suits(plan_)) {
    for (size_t i = 0; i < tasks_.size(); ++i) {
      if (KindOf(i) == Command::kPreprocessor) tasks_[i].state = kEnded;
    }
    // Only a build system starts many compiles at once, and it makes objects.
    has_spare_core_ = cores_ == 1 || plan_.Find(Command::kHostCompiler) == nullptr ||
                      CoreReservation(2).size() == 2;
  }

  std::vector<CommandEnd> Run() {
    std::unique_lock lock(mutex_);
    bool needs_tidying = schedule_.parking != nullptr;
    while (true) {
      for (size_t i = 0; i < FirstFailure(); ++i) {
        if (tasks_[i].state == kWaiting && IsReady(i)) TryToStart(i);
      }
      // The next compile's forks are then made beside the remaining steps of this one.
      if (needs_tidying && FrontEndsHaveEnded()) {
        needs_tidying = false;
        schedule_.parking->Tidy(has_spare_core_ && cores_ > 1);
      }
      if (std::ranges::count(tasks_, kRunning, &Task::state) == 0) break;
      changed_.wait_for(lock, kPollInterval);
    }
    lock.unlock();
    for (Task& task : tasks_) {
      if (task.thread.joinable()) task.thread.join();
    }
    return std::move(ends_);
  }

  // Whether a parked front end gave an id that proved wrong, which another may have read.
  bool has_changed_module_id() const { return has_changed_module_id_; }

 private:
  enum State : uint8_t { kWaiting, kRunning, kEnded };
  struct Task {
    State state = kWaiting;
    bool is_early = false;  // Its input is not complete yet, so it may spend its time waiting.
    std::unique_ptr<CoreReservation> cores;
    std::thread thread;
  };

  Command::Kind KindOf(size_t index) const { return plan_.commands[index].kind; }

  size_t FirstFailure() const {
    return std::ranges::find_if(ends_, [](const CommandEnd& end) { return !end.log; }) -
           ends_.begin();
  }

  bool EarlierOnesHaveEnded(size_t index) const {
    return std::ranges::count(std::span(tasks_).first(index), kEnded, &Task::state) ==
           static_cast<ptrdiff_t>(index);
  }

  // After a failure, those that still wait never start.
  bool FrontEndsHaveEnded() const {
    for (size_t i = 0; i < tasks_.size(); ++i) {
      const bool is_due = tasks_[i].state == kWaiting && i < FirstFailure();
      if (plan_.commands[i].IsFrontEnd() && (is_due || tasks_[i].state == kRunning)) return false;
    }
    return true;
  }

  // The state of the first command that passes the test.
  State StateOf(const auto& test) const {
    const size_t index = std::ranges::find_if(plan_.commands, test) - plan_.commands.begin();
    return index < tasks_.size() ? tasks_[index].state : kWaiting;
  }

  bool IsReady(size_t index) const {
    const Command& command = plan_.commands[index];
    if (EarlierOnesHaveEnded(index)) return true;
    if (!schedule_.may_overlap) return false;
    // cicc waits for the module's id by itself, at the point where it needs that.
    if (command.IsFrontEnd()) {
      return StateOf([](const Command& other) { return other.Has("--gen_module_id_file"); }) !=
             kWaiting;
    }
    if (command.kind == Command::kAssembler) {
      const std::string input = InputOfAssembler(plan_, command);
      return StateOf([&](const Command& other) { return other.ValueOf("-o") == input; }) == kEnded;
    }
    return command.kind == Command::kHostCompiler && may_compile_host_early_ &&
           StateOf([](auto& other) { return other.kind == Command::kHostFrontEnd; }) == kEnded &&
           EarlyHostCompile::StubIsReady(plan_);
  }

  size_t LargestText() const {
    return std::ranges::max_element(schedule_.preprocessed, {}, &std::string::size)->size();
  }

  // Each of the running programs may still grow to its full size.
  bool HasMemoryForOneMore(ptrdiff_t running) const {
    return AvailableMemory() >
           (UsableMemory() / 4) + ((running + 1) * MemoryOfFrontEnd(LargestText()));
  }

  void TryToStart(size_t index) {
    const Command& command = plan_.commands[index];
    const auto running = std::ranges::count_if(
        tasks_, [](const Task& task) { return task.state == kRunning && !task.is_early; });
    const bool is_its_turn = EarlierOnesHaveEnded(index);
    if (!is_its_turn && running >= cores_) return;
    const bool wants_threads = schedule_.may_overlap && command.kind == Command::kAssembler &&
                               GainsFromThreads(plan_, command);
    const int wanted =
        std::clamp<int>(cores_ - static_cast<int>(running), 1, kMostAssemblerThreads);
    auto cores = std::make_unique<CoreReservation>(wants_threads ? wanted : 1);
    if (!is_its_turn && (cores->size() == 0 || !HasMemoryForOneMore(running))) return;

    Task& task = tasks_[index];
    task.is_early = command.kind == Command::kHostCompiler && !is_its_turn;
    const size_t threads = cores->size();
    if (!task.is_early) task.cores = std::move(cores);
    Result<std::thread> thread = StartThread([this, index, threads, is_its_turn] {
      CommandEnd end = RunCommand(index, threads);
      if (!is_its_turn && end.shortcut.empty()) end.shortcut = "overlapped steps";
      const std::scoped_lock lock(mutex_);
      ends_[index] = std::move(end);
      tasks_[index].state = kEnded;
      tasks_[index].cores.reset();
      changed_.notify_all();
    });
    task.state = thread ? kRunning : kEnded;
    if (thread) task.thread = std::move(*thread);
    if (!thread) ends_[index].log = thread.error();
  }

  // The rest runs on the tasks' threads.

  bool WantsHugePages() const {
    if (!schedule_.may_overlap || LargestText() <= kTextForHugePages) return false;
    const Result<std::string> mode = ReadFile("/sys/kernel/mm/transparent_hugepage/enabled");
    return mode && !Contains(*mode, "[never]") && !plan_.environment.contains("GLIBC_TUNABLES");
  }

  SpawnOptions SpawnOf(const Command& command) const {
    SpawnOptions spawn = {.arguments = command.words,
                          .environment = plan_.environment,
                          .standard_output = schedule_.standard_output};
    // No wrapper, debug information or sanitizer can see how it was run.
    const bool is_plain_gcc = command.kind == Command::kHostCompiler && may_compile_host_early_;
    if ((command.IsFrontEnd() || is_plain_gcc) && WantsHugePages()) {
      spawn.environment["GLIBC_TUNABLES"] = "glibc.malloc.hugetlb=1";
      spawn.environment["KILN_HUGE_PAGES"] = "1";
    }
    // GCC spends an eighth of a large compile in collecting garbage, which has no effect on the
    // code. If the program sets this too, its later flag counts.
    const uint64_t heap = MemoryOfFrontEnd(LargestText());
    if (is_plain_gcc && heap > kGccDefaultLeastHeap && HasMemoryForOneMore(1) &&
        !AddressSpaceIsLimited()) {
      spawn.arguments.insert(spawn.arguments.begin() + 1,
                             Fmt("--param=ggc-min-heapsize={}", heap >> 10));
    }
    return spawn;
  }

  CommandEnd RunCommand(size_t index, size_t threads) {
    const Command& command = plan_.commands[index];
    if (command.IsFrontEnd()) return WithReplacedKernels(index, RunFrontEnd(command));
    if (tasks_[index].is_early) return CompileHostEarly(index);
    CommandEnd end;
    if (command.kind == Command::kAssembler) {
      end = RunAssembler(command, threads);
      if (schedule_.keeps_ptx && end.log) end.assembled_ptx = AssembledPtx(plan_, command);
    }
    // Once every ptxas has read the PTX as it was, what is left of it gets the cap.
    const bool ships_ptx = command.kind == Command::kFatbinary ||
                           (command.kind == Command::kAssembler && index + 1 == tasks_.size());
    if (schedule_.register_cap && ships_ptx && end.log) {
      Result<Strings> exempt = CapPtxFiles(plan_, *schedule_.register_cap);
      if (!exempt) return {exempt.error()};
      end.uncapped_kernels = std::move(*exempt);
    }
    if (command.kind != Command::kAssembler) end.log = RunProgram(SpawnOf(command));
    return end;
  }

  CommandEnd WithReplacedKernels(size_t index, CommandEnd end) const {
    if (!end.log || schedule_.replacements.empty() || KindOf(index) != Command::kDeviceFrontEnd) {
      return end;
    }
    const size_t module = std::ranges::count(std::span(plan_.commands).first(index),
                                             Command::kDeviceFrontEnd, &Command::kind);
    const std::string path = plan_.commands[index].ValueOf("-o");
    Result<std::string> ptx = module < schedule_.replacements.size()
                                  ? ReadFile(path)
                                  : Invalid("it has more modules than were compiled before");
    if (ptx) ptx = ReplaceKernels(*ptx, schedule_.replacements[module], nullptr);
    if (const Status written = ptx ? WriteFile(path, *ptx) : ptx.error(); !written) {
      end.log = written.error();
    }
    return end;
  }

  CommandEnd RunFrontEnd(const Command& command) {
    size_t maker = 0;
    while (KindOf(maker) != Command::kPreprocessor ||
           !command.Has(plan_.commands[maker].words.back())) {
      if (++maker == tasks_.size()) return {Invalid("nvcc's plan preprocesses nothing for it")};
    }
    const std::string& path = plan_.commands[maker].words.back();
    const std::string& text = schedule_.preprocessed[maker];
    SpawnOptions spawn = SpawnOf(command);
    spawn.environment.erase("KILN_TRACE_FILE");
    spawn.environment["KILN_OVERLAP"] = "1";

    CommandEnd end;
    if (schedule_.parking != nullptr) {
      const bool is_only = std::ranges::count_if(plan_.commands, &Command::IsFrontEnd) == 1 &&
                           !command.Has("--emit-optix-ir");
      Result<Parking::Outcome> outcome =
          schedule_.parking->Run({command, spawn.environment, path, text, schedule_.quoted_name,
                                  has_spare_core_, is_only});
      if (outcome && outcome->has_parked) {
        return {std::move(outcome->log), "parked nvcc's front end after the preamble",
                "parking a front end", outcome->saved, true};
      }
      if (outcome) {
        return {std::move(outcome->log), "used a parked front end", "parked front end",
                outcome->saved};
      }
      end.note = "no parked front end: " + outcome.error().message;
    }
    const std::string id_file = command.ValueOf("--module_id_file_name");
    const auto read_id = [&] {
      const Result<std::string> id = ReadFile(id_file);
      return id ? *id : "";
    };
    const std::string id_before = read_id();
    const Status written = WriteFile(path, text);
    end.log = written ? RunProgram(spawn) : written.error();
    const std::string id = read_id();
    if (end.log && !id_before.empty() && id != id_before) has_changed_module_id_ = true;
    if (end.log && id.empty() && command.kind == Command::kHostFrontEnd) {
      end.log = Invalid("{}{} has made no code\n", *end.log, NameOf(command.words[0]));
    }
    // Another front end may be waiting for the id.
    if (!end.log) std::ignore = WriteFile(id_file, "none");
    return end;
  }

  CommandEnd RunAssembler(const Command& command, size_t threads) const {
    SpawnOptions spawn = SpawnOf(command);
    if (threads > 1) {
      spawn.arguments.push_back(Fmt("--split-compile={}", threads));
      // Threads would print in any order.
      const Result<std::string> log = Assemble(plan_, spawn, schedule_.register_cap);
      if (log && log->empty()) return {.shortcut = "threads in ptxas"};
      spawn.arguments.pop_back();
    }
    return {Assemble(plan_, spawn, schedule_.register_cap)};
  }

  CommandEnd CompileHostEarly(size_t index) {
    const Result<std::unique_ptr<EarlyHostCompile>> early =
        EarlyHostCompile::Start(plan_, SpawnOf(plan_.commands[index]));
    {
      std::unique_lock lock(mutex_);
      changed_.wait(lock, [&] { return EarlierOnesHaveEnded(index) || FirstFailure() < index; });
      if (FirstFailure() < index) return {};
    }
    Result<std::string> log = early ? (*early)->Finish() : early.error();
    if (log) return {std::move(log), "compiled the host half beside the device half"};
    return {RunProgram(SpawnOf(plan_.commands[index])),
            "no early compile of the host half: " + log.error().message};
  }

  const Schedule& schedule_;
  const Plan& plan_;
  const int cores_ = UsableCores();
  std::vector<Task> tasks_;
  std::vector<CommandEnd> ends_;
  const bool may_compile_host_early_;
  bool has_spare_core_ = false;
  std::atomic<bool> has_changed_module_id_ = false;
  std::mutex mutex_;
  std::condition_variable changed_;
};

}  // namespace

std::vector<CommandEnd> RunAfterPreprocessor(const Schedule& schedule) {
  Scheduler scheduler(schedule);
  std::vector<CommandEnd> ends = scheduler.Run();
  if (!scheduler.has_changed_module_id()) return ends;
  Schedule plain = schedule;
  plain.parking = nullptr;
  plain.may_overlap = false;
  RemoveFile(plain.plan.Find(Command::kDeviceFrontEnd)->ValueOf("--module_id_file_name"));
  return Scheduler(plain).Run();
}

}  // namespace kiln::nvcc
