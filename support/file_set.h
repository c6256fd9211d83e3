// The files that a compile read and those it looked for in vain: what a stored result depends on.
#pragma once

#include <string>
#include <string_view>
#include <unordered_set>
#include <vector>

#include "kiln/support/file.h"
#include "kiln/support/hash.h"

namespace kiln {

// Relative paths stay relative, so a set is checked against the working folder of the moment.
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

  // Whether a compile would find the same again. Reads only files whose stamp leaves doubt.
  bool IsCurrent() const;
  // Moves what lies under one of the `folders` into a set of its own.
  FileSet Extract(const Strings& folders);
  void Fields(auto& archive) { archive(files, absent); }
};

// Builds a `FileSet` while a compile runs. Not thread-safe.
class FileSetBuilder {
 public:
  // Call before the compiler reads the file. What an `earlier` set proves is not hashed again.
  void AddRead(const std::string& path, const FileSet* earlier = nullptr);
  void AddAbsent(const std::string& path);
  // Whether each file is as it was when added, so that the set describes what the compiler saw.
  bool IsSteady() const;
  const FileSet& set() const { return set_; }

 private:
  FileSet set_;
  std::unordered_set<std::string> seen_;
  bool complete_ = true;
};

}  // namespace kiln
