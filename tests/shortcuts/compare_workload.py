"""Compiles the benchmark's workload with and without shortcuts, with the toolkit in CUDA_HOME.

Each further argument is a source that TileLang generated, which is compiled as TileLang would.
"""

import sys
import tempfile
import warnings
from importlib.util import find_spec
from pathlib import Path

from compare_edges import comparable, machine_code

import kiln

NVRTC_NAMES = "#ifdef __CUDACC_RTC__\n#include <tl_templates/cuda/nvrtc_std.h>\n#endif\n"


def count_differences(sources, **options):
    with tempfile.TemporaryDirectory() as folder:
        compiler = kiln.Compiler(cache_dir=folder, max_log_size=0, **options)
        quick, plain = (compiler.compile_many(sources, shortcuts=on) for on in (True, False))
    return sum(
        machine_code(a.image) != machine_code(b.image) or comparable(a.log) != comparable(b.log)
        for a, b in zip(quick, plain, strict=True)
    )


def main():
    import workload

    warnings.simplefilter("ignore")
    texts = workload.sources() + workload.sources("whole")
    sources = [kiln.Source(text, workload.NAME) for text in texts]
    found = {"the workload": count_differences(sources, extra_options=workload.flags())}
    has_nvcc = not kiln.Compiler(backend="nvcc", arch="sm_90").explain().error
    for backend in ["nvrtc"] + ["nvcc"] * has_nvcc if sys.argv[1:] else []:
        home = Path(find_spec("tilelang").origin).parent
        # The second copy meets the preamble of the first.
        texts = [Path(path).read_text() + end for path in sys.argv[1:] for end in ("", "\n")]
        texts = [NVRTC_NAMES + text for text in texts]
        found[f"TileLang on {backend}"] = count_differences(
            [kiln.Source(text, "kernel.cu") for text in texts],
            arch="sm_90a",
            backend=backend,
            workers=1,
            lineinfo=True,
            std="c++20",
            include_path=[home / "src", home / "3rdparty/cutlass/include"],
        )
    print("sources that differ:", found)
    return any(found.values())


if __name__ == "__main__":
    sys.exit(main())
