// The state by which sources and artifacts are pickled. It is a dict, so that keys can be added.
#pragma once

#include "bindings.h"
#include "kiln/codegen/source.h"

namespace kiln::python {

nb::dict StateOfSource(const Source& source);
void RestoreSource(Source* self, const nb::dict& state);

nb::dict StateOfArtifact(const Artifact& artifact);
void RestoreArtifact(Artifact* self, const nb::dict& state);

}  // namespace kiln::python
