// Keys hold no absolute path. A request's paths are listed apart as its roots, and two requests
// with one key have lists of the same length. A `PathMap` carries paths from one list to the other.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "kiln/support/text.h"

namespace kiln {

// mkstemp's callers, Python's among them, start a random name so.
inline bool IsRandomName(std::string_view file) { return file.starts_with("tmp"); }
// Whether the name is random or a digest. CuPy names a source after a digest of its flags, and
// those hold the folder that CuPy is installed in.
bool IsGeneratedName(std::string_view file);

// Each returns what a key holds in place of its argument, and appends what it has left out to
// `roots`. A relative path stays as it is.
std::string WithoutFolder(std::string_view folder, Strings& roots);
// A file keeps its own name, unless that is generated. Headers may be found beside it.
std::string WithoutFolderOfFile(std::string_view path, Strings& roots);
// It looks at the disk, to tell files from folders.
Strings WithoutPaths(const Strings& flags, Strings& roots);

// Whether `path` is `root` or lies below it, by their text alone.
bool IsWithin(std::string_view path, std::string_view root);

class PathMap {
 public:
  struct Move {
    std::string from;
    std::string to;
  };

  // An empty root is left out.
  PathMap(const Strings& from, const Strings& to);

  // The move of the longest root that holds the path; null if no root does.
  const Move* Find(std::string_view path) const;
  std::string Path(std::string_view path) const;
  // Replaces each root that stands in the text as the start of a path.
  std::string Text(std::string_view text) const;
  // The first root that has moved and stands in the text; null if there is none.
  const Move* FindInText(std::string_view text) const;
  // Whether the root stood twice in the first list, and has gone two ways.
  bool IsAmbiguous(const Move& move) const;

  const std::vector<Move>& moves() const { return moves_; }

 private:
  // Offsets in the text, in order and without overlap, each with its longest root.
  std::vector<std::pair<size_t, const Move*>> Occurrences(std::string_view text) const;

  std::vector<Move> moves_;  // The longest root first. Those that stay in place are among them.
};

}  // namespace kiln
