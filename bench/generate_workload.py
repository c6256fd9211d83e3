"""Has TVM generate the benchmark's workload: generate_workload.py FOLDER

Each operator that lowering the models gives becomes one module. Its source and flags are recorded
where TVM hands them to NVRTC, so they are exactly what NVRTC would see. FOLDER gets a `.cu` file a
module, `whole.cu` with all of them as one module, and `manifest.json`.
"""

import ast
import importlib
import json
import re
import sys
from pathlib import Path
from typing import Any
from unittest import mock

import tvm
from cuda.bindings import nvrtc
from tvm.relax.backend.cuda.pipeline import legalize_passes
from tvm_models import models

ARCH = "sm_90"
LIMITS = {"max_shared_memory_per_block": 49152, "max_threads_per_block": 1024}
_tirx_build = importlib.import_module("tvm.tirx.build")


def lower(function_or_module: Any, target: Any) -> tuple[str, list[str], str]:
    """Returns the source and flags that TVM gives NVRTC, and the script of the host side."""
    seen: dict[str, Any] = {}
    split = _tirx_build.split_host_device_mods
    success = nvrtc.nvrtcResult.NVRTC_SUCCESS

    def record_host(module: Any) -> Any:
        host, devices = split(module)
        seen["host"] = host.script()
        return host, devices

    def record_source(source: bytes, *_: Any) -> tuple[Any, int]:
        seen["source"] = source.decode()
        return success, 0

    def record_flags(_program: int, _count: int, flags: list[bytes]) -> tuple[Any]:
        seen["flags"] = [flag.decode() for flag in flags]
        raise RuntimeError("recorded")  # Nothing needs compiling here.

    with (
        target,
        mock.patch.object(_tirx_build, "split_host_device_mods", record_host),
        mock.patch.object(nvrtc, "nvrtcCreateProgram", record_source),
        mock.patch.object(nvrtc, "nvrtcCompileProgram", record_flags),
    ):
        try:
            built = tvm.tirx.build(function_or_module, target)
            # A TVM built without the CUDA runtime keeps the source for a later compile.
            tvm.get_global_func("tvm_callback_cuda_compile")(built.imports[0].inspect_source())
        except RuntimeError:
            if "flags" not in seen:
                raise
    return seen["source"], seen["flags"], seen["host"]


def launches(host: str) -> list[dict[str, Any]]:
    """Reads each kernel's buffers and launch dimensions from the host script."""
    found = []
    for text in re.findall(r"T\.call_ffi_kernel\(.*\)", host):
        call = ast.parse(text, mode="eval").body
        assert isinstance(call, ast.Call)
        tags = ast.literal_eval(next(k.value for k in call.keywords if k.arg == "launch_params"))
        name, *arguments = (ast.unparse(argument) for argument in call.args)
        numbers = (int(re.findall(r"\d+", value)[-1]) for value in arguments[-len(tags) :])
        sizes = dict(zip(tags, numbers, strict=True))
        found.append(
            {
                "kernel": name.strip("'"),
                "buffers": [_root(host, a.removesuffix(".data")) for a in arguments[: -len(tags)]],
                "grid": [sizes.get(f"blockIdx.{axis}", 1) for axis in "xyz"],
                "block": [sizes.get(f"threadIdx.{axis}", 1) for axis in "xyz"],
                "shared_bytes": next((v for k, v in sizes.items() if "shared" in k), 0),
            }
        )
    return found


def _root(host: str, view: str) -> str:
    """Follows flattened views back to the buffer that they look at."""
    alias = re.search(rf"\b{view} = T\.decl_buffer\(.*data=(\w+)\.data", host)
    return _root(host, alias[1]) if alias else view


def main(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    target = tvm.target.Target({"kind": "cuda", "arch": ARCH} | LIMITS)
    entries, functions, sources = [], {}, set()
    for model, module in models():
        with target:
            scheduled = tvm.transform.Sequential(legalize_passes(target))(module)
        for symbol, function in scheduled.functions_items():
            if not isinstance(function, tvm.tirx.PrimFunc):
                continue
            operator, name = symbol.name_hint, f"{model}_{symbol.name_hint}"
            source, flags, host = lower(function.with_attr("global_symbol", operator), target)
            if (body := source.replace(operator + "_kernel", "")) in sources:
                continue
            sources.add(body)
            functions[name] = function.with_attr("global_symbol", name)
            (folder / f"{name}.cu").write_text(source)
            params = [
                {"name": p.name, "shape": [int(n) for n in p.shape], "dtype": str(p.dtype)}
                for p in function.params
            ]
            entries.append(
                {"name": name, "operator": operator, "params": params, "launches": launches(host)}
            )
    (folder / "whole.cu").write_text(lower(tvm.IRModule(functions), target)[0])
    flags = [flag for flag in flags if not flag.startswith("-I")]  # These differ by machine.
    manifest = {"tvm": tvm.__version__, "arch": ARCH, "flags": flags, "modules": entries}
    (folder / "manifest.json").write_text(json.dumps(manifest, indent=1))
    print(f"{len(entries)} modules, {sum(len(e['launches']) for e in entries)} kernels in {folder}")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
