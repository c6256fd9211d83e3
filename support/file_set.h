// The files that a compile read and those it looked for in vain: what a stored result depends on.
#pragma once

#include <functional>
#include <mutex>
#include <string>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "kiln/support/file.h"
#include "kiln/support/hash.h"

namespace kiln {

class FileHashes;

// Relative paths stay relative, so that a set can be checked from any working folder.
struct FileSet {
  struct File {
    std::string path;
    Digest content;
    FileStamp stamp;
    // False if the file was so new that another change could still leave the same stamp.
    bool stamp_is_proof = false;

    void Fields(auto& archive) { archive(path, content, stamp, stamp_is_proof); }
  };

  std::vector<File> files;
  Strings absent;
  Strings folders;  // A header was looked for there, and a folder stood in its place.

  // Whether a compile in `folder` would find the same again; an empty one is the working folder.
  // Reads only files whose stamps do not prove that they are unchanged.
  bool IsCurrent(const std::string& folder, FileHashes& hashes) const {
    return !FirstChange(folder, hashes);
  }
  // The same, and it says what is different.
  std::optional<std::string> FirstChange(const std::string& folder, FileHashes& hashes) const;
  // Moves what lies under one of the `roots` into a set of its own.
  FileSet Extract(const Strings& roots);
  void Fields(auto& archive) { archive(files, absent, folders); }
};

// Remembers the digests of files by their stamps, so that each is read once. Thread-safe.
class FileHashes {
 public:
  // The digests of large files, such as compilers, also outlast the process in the work folder that
  // this gives. It may give "".
  explicit FileHashes(std::function<std::string()> work_folder = {})
      : work_folder_(std::move(work_folder)) {}

  // Of the open file `descriptor`, or else of the one at `path`. Nothing unless it is a readable
  // regular file.
  std::optional<FileSet::File> Of(const std::string& path, int descriptor = -1);

 private:
  Result<Digest> Hash(const std::string& path, int descriptor, const FileStamp& stamp,
                      bool is_settled) const;

  const std::function<std::string()> work_folder_;
  std::mutex mutex_;
  std::unordered_map<std::string, FileSet::File> known_;
};

// Builds a `FileSet` while a compile runs. Not thread-safe.
class FileSetBuilder {
 public:
  // Relative paths are those of `folder`; an empty one is the working folder.
  explicit FileSetBuilder(FileHashes& hashes, std::string folder = "")
      : hashes_(hashes), folder_(std::move(folder)) {}

  // Call before the compiler reads the file. With the `descriptor` that it will read, the digest is
  // of that very file, whatever the path names by now.
  void AddRead(const std::string& path, int descriptor = -1);
  void AddAbsent(const std::string& path);
  // Adds files that were read earlier, as they were then.
  void Add(const FileSet& earlier);
  // Whether each file is as it was when added, so that the set describes what the compiler saw.
  bool IsSteady() const;
  const FileSet& set() const { return set_; }

 private:
  void Add(FileSet::File file);

  FileHashes& hashes_;
  std::string folder_;
  FileSet set_;
  std::unordered_map<std::string, size_t> read_;  // Indexes of `set_.files`.
  std::unordered_set<std::string> absent_;
  bool complete_ = true;
};

}  // namespace kiln
