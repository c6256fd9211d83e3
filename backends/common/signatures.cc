#include "kiln/backends/common/signatures.h"

#include "kiln/artifact/ptx.h"
#include "kiln/artifact/signature.h"

namespace kiln {

void ReportSignatures(const Step& step, std::string_view ptx) {
  const Result<Ptx> module = ReadPtx(ptx);
  if (!module) return;
  for (const Ptx::Entry& entry : module->entries) {
    step.Report(KILN_REPORT_SIGNATURE, Fmt("{} {}", entry.info.name, TypeList(entry.info)));
  }
}

}  // namespace kiln
