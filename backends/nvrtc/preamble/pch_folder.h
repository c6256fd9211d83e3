// The precompiled preambles in a work folder, which workers of many processes share.
//
//   KEY.index           what the file below depends on, its checksum and its diagnostics
//   KEY.CHECKSUM.pch    NVRTC's file
//   KEY.unused          made and not yet used
//   KEY.lost            milliseconds spent compiling without it
//   KEY.making          its time is when someone last began to make the file
//   KEY.bad             why precompiling this preamble does not work
//   KEY.pinned          the macros that its headers use, so that each value needs its own file
#pragma once

#include <chrono>
#include <optional>
#include <string>

#include "kiln/support/file_lock.h"
#include "kiln/support/file_set.h"

namespace kiln::nvrtc {

struct PchIndex {
  Digest checksum;
  FileSet depends_on;
  std::string log;      // The preamble's own diagnostics, which using the file does not repeat.
  int64_t cost_ms = 0;  // Of the compile that made it.
  void Fields(auto& archive) { archive(checksum, depends_on, log, cost_ms); }
};

// Any trouble reads as an absent file.
class PchFolder {
 public:
  explicit PchFolder(std::string path) : path_(std::move(path)) {}

  const std::string& path() const { return path_; }
  std::string FileOf(const Digest& key, const PchIndex& index) const;
  std::string ScratchFile(const Digest& key) const;

  // Also marks it as used. The caller checks its headers and its checksum.
  std::optional<PchIndex> ReadIndex(const Digest& key) const;
  // Checksums `scratch` and moves it into place.
  void Publish(const Digest& key, const std::string& scratch, PchIndex index) const;
  void Discard(const Digest& key) const;
  // The right to make the file. An error if nobody can write here.
  Result<std::optional<FileLock>> TryLock(const Digest& key) const;

  void MarkMaking(const Digest& key) const;
  // For one whose lock is taken.
  std::chrono::nanoseconds MakingFor(const Digest& key) const;
  void MarkBad(const Digest& key, std::string_view why) const;
  std::string WhyBad(const Digest& key) const;  // Empty if it is not.
  void PinMacros(const Digest& key, const Strings& names) const;
  Strings PinnedMacros(const Digest& key) const;
  int64_t TimeLost(const Digest& key) const;
  void AddTimeLost(const Digest& key, int64_t milliseconds) const;
  // How many files were made in the last hour and never used.
  int CountWasted() const;

 private:
  std::string Name(const Digest& key, std::string_view suffix) const;

  std::string path_;
};

}  // namespace kiln::nvrtc
