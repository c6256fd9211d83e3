#include "kiln/support/file_set.h"

#include <algorithm>
#include <functional>

namespace kiln {
namespace {

// Longer than the tick of the coarsest file system's clock.
constexpr int64_t kSettledNs = 2'000'000'000;

template <class T, class Test>
std::vector<T> MoveOut(std::vector<T>& items, Test test) {
  const auto first = std::stable_partition(items.begin(), items.end(), std::not_fn(test));
  std::vector<T> moved(std::make_move_iterator(first), std::make_move_iterator(items.end()));
  items.erase(first, items.end());
  return moved;
}

}  // namespace

bool FileSet::IsCurrent() const {
  const auto is_same = [](const File& file) {
    const auto now = Stat(file.path);
    if (!now || !now->is_file || now->stamp.size != file.stamp.size) return false;
    if (file.stamp_is_proof && now->stamp == file.stamp) return true;
    const Result<Digest> content = HashFile(file.path);
    return content && *content == file.content;
  };
  return std::none_of(absent.begin(), absent.end(), [](auto& p) { return Stat(p).has_value(); }) &&
         std::all_of(files.begin(), files.end(), is_same);
}

FileSet FileSet::Extract(const Strings& folders) {
  const auto is_inside = [&](const std::string& path) {
    return !Contains(path, "/../../") && std::any_of(folders.begin(), folders.end(), [&](auto& f) {
      return path.starts_with(f) && path[f.size()] == '/';
    });
  };
  return {MoveOut(files, [&](const File& file) { return is_inside(file.path); }),
          MoveOut(absent, is_inside)};
}

void FileSetBuilder::AddRead(const std::string& path, const FileSet* earlier) {
  if (!seen_.insert("+" + path).second) return;
  const auto status = Stat(path);
  if (status && status->is_folder) return;
  if (!status || !status->is_file) {
    complete_ = false;
    return;
  }
  if (earlier != nullptr) {
    for (const FileSet::File& file : earlier->files) {
      if (file.stamp_is_proof && file.stamp == status->stamp && file.path == path) {
        set_.files.push_back(file);
        return;
      }
    }
  }
  const bool settled = status->stamp.changed_ns + kSettledNs < WallClockNs();
  const Result<Digest> content = HashFile(path);
  complete_ = complete_ && content.ok();
  if (content) set_.files.push_back({path, *content, status->stamp, settled});
}

void FileSetBuilder::AddAbsent(const std::string& path) {
  if (!seen_.insert("-" + path).second) return;
  // One absent folder stands for every header that was looked for under it.
  const std::string folder(FolderOf(path));
  if (folder.empty() || Stat(folder)) {
    set_.absent.push_back(path);
  } else {
    AddAbsent(folder);
  }
}

bool FileSetBuilder::IsSteady() const {
  const auto kept_stamp = [](const FileSet::File& file) {
    const auto now = Stat(file.path);
    return now && now->stamp == file.stamp;
  };
  return complete_ && std::all_of(set_.files.begin(), set_.files.end(), kept_stamp) &&
         set_.IsCurrent();
}

}  // namespace kiln
