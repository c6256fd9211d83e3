// The requests of some recordings. It holds where each lies, and reads one when it is asked for.
#pragma once

#include <unordered_map>

#include "kiln/codegen/recording/frames.h"
#include "kiln/codegen/recording/recorded_request.h"

namespace kiln::exec {

// Reading from it is thread-safe.
class Recordings {
 public:
  // A share of the requests. With the same `count`, the indexes from 0 or from 1 cover each once.
  struct Shard {
    uint64_t index = 0;
    uint64_t count = 1;
  };

  static Result<Recordings> Open(const Strings& paths, Shard shard);

  size_t size() const { return requests_.size(); }
  // Those that took the longest come first.
  Result<RecordedRequest> Read(size_t index) const;
  Result<std::string> ReadGeneratedFile(const Digest& content) const;
  // What could not be read.
  const Strings& warnings() const { return warnings_; }

 private:
  struct Place {
    size_t file = 0;
    Frame frame;
    double seconds = 0;
  };

  Result<RecordedRequest> Read(const Place& place) const;

  std::vector<Descriptor> files_;
  std::vector<Place> requests_;
  std::unordered_map<Digest, Place, Digest::Bucket> generated_files_;
  Strings warnings_;
};

}  // namespace kiln::exec
