// Appends requests to the file that the option record_file names.
#pragma once

#include <map>
#include <mutex>
#include <unordered_set>

#include "kiln/codegen/job/job.h"
#include "kiln/codegen/recording/recorded_request.h"

namespace kiln {

// Thread-safe. Any number of processes may add to one file, which gets each distinct request once.
class Recorder {
 public:
  // Completes the request from its job, which is done, and adds it with its generated files.
  Status Add(const std::string& path, RecordedRequest request, const Job& job, const Facts& facts);

 private:
  // What is known to be in one file.
  struct Known {
    FileStamp stamp;  // Its size is how far it has been read.
    std::unordered_set<Digest, Digest::Bucket> frames;
  };

  Status Append(const std::string& path, const Digest& id, const RecordedRequest& request);

  std::mutex mutex_;
  std::map<std::string, Known> known_;
};

}  // namespace kiln
