// Makes a recorded request fit for this machine, where its files may be gone or elsewhere.
#pragma once

#include "kiln/backends/host/toolkit.h"
#include "kiln/exec/warm/recordings.h"

namespace kiln::exec {

// A folder whose generated files are not as they were gets a copy under `temp`. An installation
// that is gone gives way to the `toolkit`, or to the Python packages that Kiln itself lies among.
Result<RecordedRequest> Stage(RecordedRequest request, const Recordings& recordings,
                              const Toolkit& toolkit, const std::string& temp);

// The request as the program would make it on a GPU of another arch, such as "sm_100a".
RecordedRequest Retarget(RecordedRequest request, const std::string& arch);

}  // namespace kiln::exec
