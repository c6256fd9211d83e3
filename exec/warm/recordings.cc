#include "kiln/exec/warm/recordings.h"

#include <algorithm>
#include <unordered_set>

#include "kiln/support/wire.h"

namespace kiln::exec {

Result<Recordings> Recordings::Open(const Strings& paths, Shard shard) {
  Recordings all;
  std::unordered_set<Digest, Digest::Bucket> seen;
  for (const std::string& path : paths) {
    const Descriptor& file = all.files_.emplace_back(OpenForReading(path));
    if (!file) return SystemError("read", path);
    const FileStatus status = Stat(file.get()).value_or(FileStatus());
    if (!status.is_file) return Invalid("{} is not a regular file", path);
    size_t whole = 0, newer = 0;
    uint64_t damaged = 0;
    damaged += ScanFrames(file, 0, status.stamp.size, [&](const Frame& frame) {
      ++whole;
      Place place = {all.files_.size() - 1, frame};
      if (frame.version > kRecordingVersion) {
        ++newer;
      } else if (frame.kind == Frame::kFile) {
        all.generated_files_.emplace(frame.id, place);
      } else if (frame.id.low % shard.count == shard.index % shard.count &&
                 seen.insert(frame.id).second) {
        // One that does not decode is counted as skipped when its turn comes.
        const Result<RecordedRequest> request = all.Read(place);
        place.seconds = request && request->seconds > 0 ? request->seconds : 0;
        all.requests_.push_back(place);
      }
    });
    const Result<std::string> start = ReadPart(path, 0, 1);
    if (damaged > 0 && whole == 0 && start && *start != "\x89") {
      return Fail(ErrorCode::kCorrupt, "{} is no recording; the option record_file makes one",
                  path);
    }
    if (damaged > 0) {
      all.warnings_.push_back(
          Fmt("{} is cut or damaged: {} of its {} hold no whole request, and are left out", path,
              ByteCount(damaged), ByteCount(status.stamp.size)));
    }
    if (newer > 0) {
      all.warnings_.push_back(
          Fmt("{} has {} parts from a later release of Kiln, which are left out", path, newer));
    }
  }
  std::ranges::stable_sort(all.requests_, std::greater(), &Place::seconds);
  return all;
}

Result<RecordedRequest> Recordings::Read(size_t index) const { return Read(requests_[index]); }

Result<RecordedRequest> Recordings::Read(const Place& place) const {
  KILN_TRY(const std::string bytes, place.frame.Read(files_[place.file]));
  RecordedRequest request;
  if (!Decode(bytes, request) || request.sources.empty()) {
    return Error{ErrorCode::kCorrupt, "its part of the recording is damaged"};
  }
  return request;
}

Result<std::string> Recordings::ReadGeneratedFile(const Digest& content) const {
  const auto found = generated_files_.find(content);
  if (found == generated_files_.end()) {
    return Error{ErrorCode::kCorrupt, "one of its files is missing from the recording"};
  }
  return found->second.frame.Read(files_[found->second.file]);
}

}  // namespace kiln::exec
