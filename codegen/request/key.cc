#include "kiln/codegen/request/key.h"

#include "kiln/codegen/job/encoding.h"

namespace kiln {

Digest KeyOf(const Digest& fingerprint, const Digest& settings, const Job& job,
             bool embeds_folder) {
  const Goal& goal = job.goal;
  Hasher hasher;
  hasher.Add(kEncodingVersion).Add(fingerprint).Add(settings).Add(goal.arch);
  hasher.Add(goal.output ? static_cast<uint64_t>(*goal.output) : 0);
  hasher.Add((goal.arch_is_of_device ? 1 : 0) + (goal.is_link ? 2 : 0));
  if (embeds_folder) hasher.Add(job.folder);
  for (const Source& source : job.sources) {
    hasher.Add(static_cast<uint64_t>(source.format)).Add(source.name).Add(source.bytes);
    hasher.Add(source.headers.size()).Add(source.name_expressions.size());
    for (const auto& [name, text] : source.headers) hasher.Add(name).Add(text);
    for (const std::string& expression : source.name_expressions) hasher.Add(expression);
  }
  return hasher.digest();
}

}  // namespace kiln
