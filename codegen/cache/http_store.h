// The cache's shared tier on a web server that takes GET and PUT, or in a bucket of S3.
#pragma once

#include "kiln/codegen/cache/store.h"
#include "kiln/support/environment.h"

namespace kiln {

bool IsHttpOrS3Url(std::string_view url);

// S3's keys, region and endpoint come from the `environment`. No error holds a secret.
Result<std::unique_ptr<Store>> OpenHttpStore(const std::string& url, const Environment& environment,
                                             std::chrono::milliseconds timeout);

}  // namespace kiln
