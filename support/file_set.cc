#include "kiln/support/file_set.h"

#include <algorithm>
#include <functional>

#include "kiln/support/work_file.h"

namespace kiln {
namespace {

// Longer than the tick of the coarsest file system's clock.
constexpr int64_t kSettledNs = 2'000'000'000;
constexpr size_t kMostKnownFiles = 16384;

template <class T, class Test>
std::vector<T> MoveOut(std::vector<T>& items, Test test) {
  const auto first = std::stable_partition(items.begin(), items.end(), std::not_fn(test));
  std::vector<T> moved(std::make_move_iterator(first), std::make_move_iterator(items.end()));
  items.erase(first, items.end());
  return moved;
}

// Nearly all paths are absolute, and a hit checks hundreds.
std::string Within(const std::string& folder, const std::string& path) {
  return path.starts_with('/') ? path : JoinPath(folder, path);
}

// #pragma once skips a second header with the same text if it is the same file, and under GCC also
// if it was written in the same second.
std::pair<bool, bool> Likeness(const FileStamp& one, const FileStamp& other) {
  constexpr int64_t kSecond = 1'000'000'000;
  return {one.device == other.device && one.inode == other.inode,
          one.modified_ns / kSecond == other.modified_ns / kSecond};
}

std::optional<std::string> FirstChangeAmongTwins(const std::vector<FileSet::File>& files,
                                                 const std::string& folder) {
  const auto stamp_now = [&](const FileSet::File& file) {
    return Stat(Within(folder, file.path)).value_or(FileStatus()).stamp;
  };
  std::unordered_multimap<Digest, const FileSet::File*, Digest::Bucket> earlier;
  for (const FileSet::File& file : files) {
    for (auto [each, end] = earlier.equal_range(file.content); each != end; ++each) {
      const FileSet::File& twin = *each->second;
      if (Likeness(file.stamp, twin.stamp) == Likeness(stamp_now(file), stamp_now(twin))) continue;
      const Result<std::string> text = ReadFile(Within(folder, file.path));
      if (text && !(Contains(*text, "once") || Contains(*text, "#import"))) continue;
      return Fmt("whether {} and {} count as one header has changed", twin.path, file.path);
    }
    earlier.emplace(file.content, &file);
  }
  return std::nullopt;
}

}  // namespace

std::optional<std::string> FileSet::FirstChange(const std::string& folder,
                                                FileHashes& hashes) const {
  bool has_new_stamp = false;
  const auto is_same = [&](const File& file) {
    const std::string path = Within(folder, file.path);
    const auto now = Stat(path);
    if (!now || !now->is_file || now->stamp.size != file.stamp.size) return false;
    has_new_stamp = has_new_stamp || now->stamp != file.stamp;
    if (file.stamp_is_proof && now->stamp == file.stamp) return true;
    const std::optional<File> hashed = hashes.Of(path);
    return hashed && hashed->content == file.content;
  };
  for (const File& file : files) {
    if (is_same(file)) continue;
    return Fmt("{} {}", file.path, Stat(Within(folder, file.path)) ? "has changed" : "is gone");
  }
  for (const std::string& path : absent) {
    if (Stat(Within(folder, path)))
      return Fmt("{} is new, and a header was looked for there", path);
  }
  for (const std::string& path : folders) {
    if (IsFile(Within(folder, path))) return Fmt("{} is a file now, and was a folder", path);
  }
  return has_new_stamp ? FirstChangeAmongTwins(files, folder) : std::nullopt;
}

FileSet FileSet::Extract(const Strings& roots) {
  const auto is_inside = [&](const std::string& path) {
    return !Contains(path, "/../../") && std::any_of(roots.begin(), roots.end(), [&](auto& f) {
      return path.starts_with(f) && path[f.size()] == '/';
    });
  };
  return {MoveOut(files, [&](const File& file) { return is_inside(file.path); }),
          MoveOut(absent, is_inside)};
}

std::optional<FileSet::File> FileHashes::Of(const std::string& path, int descriptor) {
  const auto status = descriptor < 0 ? Stat(path) : Stat(descriptor);
  if (!status || !status->is_file) return std::nullopt;
  {
    const std::scoped_lock lock(mutex_);
    const auto known = known_.find(path);
    if (known != known_.end() && known->second.stamp == status->stamp) return known->second;
  }
  if (descriptor < 0) {
    const Descriptor opened = OpenForReading(path);
    return opened ? Of(path, opened.get()) : std::nullopt;
  }
  const bool settled = status->stamp.changed_ns + kSettledNs < WallClockNs();
  const Result<Digest> content = Hash(path, descriptor, status->stamp, settled);
  if (!content) return std::nullopt;
  FileSet::File file = {path, *content, status->stamp, settled};
  const std::scoped_lock lock(mutex_);
  if (known_.size() >= kMostKnownFiles) known_.clear();
  if (settled) known_[path] = file;
  return file;
}

Result<Digest> FileHashes::Hash(const std::string& path, int descriptor, const FileStamp& stamp,
                                bool is_settled) const {
  constexpr uint64_t kLarge = 1 << 20;
  const std::string folder =
      work_folder_ && is_settled && stamp.size >= kLarge ? work_folder_() : "";
  if (folder.empty()) return HashFile(descriptor, path);
  const std::string note = Fmt("{}/{}.digest", folder, kiln::Hash(Encode(path, stamp)).Hex());
  Digest digest;
  if (ReadWorkFile(note, digest)) return digest;
  KILN_TRY(digest, HashFile(descriptor, path));
  WriteWorkFile(note, Encode(digest));
  return digest;
}

void FileSetBuilder::AddRead(const std::string& path, int descriptor) {
  const std::string whole = Within(folder_, path);
  const auto status = descriptor < 0 ? Stat(whole) : Stat(descriptor);
  if (status && status->is_folder) {
    if (!Contains(set_.folders, path)) set_.folders.push_back(path);
    return;
  }
  if (const auto seen = read_.find(path); seen != read_.end()) {
    complete_ = complete_ && status && status->stamp == set_.files[seen->second].stamp;
  } else if (std::optional<FileSet::File> file = hashes_.Of(whole, descriptor)) {
    file->path = path;
    Add(std::move(*file));
  } else {
    complete_ = false;
  }
}

void FileSetBuilder::AddAbsent(const std::string& path) {
  if (!absent_.insert(path).second) return;
  // One absent folder stands for every header that was looked for under it.
  const std::string folder = FolderOf(path);
  if (folder.empty() || Stat(Within(folder_, folder))) {
    set_.absent.push_back(path);
  } else {
    AddAbsent(folder);
  }
}

void FileSetBuilder::Add(FileSet::File file) {
  const auto [seen, is_new] = read_.emplace(file.path, set_.files.size());
  if (is_new) {
    set_.files.push_back(std::move(file));
  } else {
    complete_ = complete_ && set_.files[seen->second].content == file.content;
  }
}

void FileSetBuilder::Add(const FileSet& earlier) {
  for (const FileSet::File& file : earlier.files) Add(file);
  for (const std::string& path : earlier.absent) AddAbsent(path);
  for (const std::string& path : earlier.folders) AddRead(path);
}

bool FileSetBuilder::IsSteady() const {
  const auto kept_stamp = [&](const FileSet::File& file) {
    const auto now = Stat(Within(folder_, file.path));
    return now && now->stamp == file.stamp;
  };
  return complete_ && std::ranges::all_of(set_.files, kept_stamp) &&
         set_.IsCurrent(folder_, hashes_);
}

}  // namespace kiln
