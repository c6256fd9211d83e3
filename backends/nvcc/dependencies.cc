#include "kiln/backends/nvcc/dependencies.h"

#include <algorithm>
#include <filesystem>
#include <unordered_set>

#include "kiln/config/flags.h"
#include "kiln/support/file.h"

namespace kiln::nvcc {
namespace {

constexpr int64_t kClockTickNs = 20'000'000;
constexpr int kMostLinks = 40;

// The headers are hashed only after the preprocessor has read them. This tells whether a path may
// have named other content by then: its file changed, or a link or folder on the way was swapped.
class ChangeFinder {
 public:
  explicit ChangeFinder(int64_t started_ns) : started_ns_(started_ns) {}

  bool HasChanged(const std::string& path, int links = 0) {
    if (path.empty() || path == "/" || steady_.contains(path)) return false;
    const auto status = StatLink(path);
    if (!status || links > kMostLinks || HasChanged(FolderOf(path), links)) return true;
    // A new entry sets both of a folder's times, and moving the folder sets only one.
    const bool only_grew =
        status->is_folder && status->stamp.changed_ns == status->stamp.modified_ns;
    if (!only_grew && status->stamp.changed_ns + kClockTickNs > started_ns_) return true;
    std::error_code is_no_link;
    const std::string target = std::filesystem::read_symlink(path, is_no_link);
    if (!is_no_link && HasChanged(JoinPath(FolderOf(path), target), links + 1)) return true;
    steady_.insert(path);
    return false;
  }

 private:
  int64_t started_ns_;
  std::unordered_set<std::string> steady_;
};

// Compilers ask the system for its memory or for random numbers, and an early host compile reads a
// pipe.
bool IsNoInput(std::string_view path, const std::string& temp) {
  return path.starts_with(temp) || path.starts_with("/proc/") || path.starts_with("/sys/") ||
         IsOneOf(path, "/dev/null /dev/urandom /dev/fd/3");
}

}  // namespace

Dependencies::Dependencies(const Step& step, std::string temp)
    : step_(step), temp_(std::move(temp)), started_ns_(WallClockNs()) {}

Status Dependencies::Trace(Environment& environment) const {
  environment["KILN_TRACE_FILE"] = temp_ + "/trace";
  return WriteFile(temp_ + "/trace", "");
}

bool Dependencies::HasSeenRead(const std::string& path) const {
  const Result<std::string> trace = ReadFile(temp_ + "/trace");
  return trace && Contains(*trace, Fmt("R{}{}", path, '\0'));
}

void Dependencies::Report(const std::string& source, const Strings& flags) const {
  const Result<std::string> trace = ReadFile(temp_ + "/trace");
  if (!trace || !HasSeenRead(source)) {
    step_.Report(KILN_REPORT_UNCACHEABLE, "Kiln cannot see which files the host compiler reads");
    return;
  }
  Strings records = Split(*trace, {"\0", 1});
  for (const std::string& path : FilesNamedBy(flags)) records.push_back("R" + path);
  ChangeFinder changes(started_ns_);
  std::unordered_set<std::string_view> seen;
  for (const std::string& record : records) {
    const std::string path = record.substr(1);
    if (IsNoInput(path, temp_) || !seen.insert(record).second) continue;
    // The key holds the source's text already.
    if (path != source)
      step_.Report(record[0] == 'R' ? KILN_REPORT_READ : KILN_REPORT_ABSENT, path);
    if (record[0] == 'R' && changes.HasChanged(path)) {
      step_.Report(KILN_REPORT_UNCACHEABLE, path + " changed during the compile");
    }
  }
}

}  // namespace kiln::nvcc
