"""Inductor compiles Triton's kernels in a pool of fresh interpreters, and has caches of its own."""

import hashlib
from collections.abc import Callable
from types import ModuleType
from typing import Any

from kiln._errors import warn
from kiln.integrations._host import Host
from kiln.integrations._patches import Patches
from kiln.integrations._pools import in_another_process


def install(patches: Patches, host: Host) -> None:
    """It does not import torch."""

    def wrap(module_name: str, path: str, wrapper: Callable[..., Any]) -> None:
        def patch(module: ModuleType) -> None:
            owner_name, _, name = path.rpartition(".")
            owner = getattr(module, owner_name, None) if owner_name else module
            if (own := getattr(owner, name, None)) is None:
                warn(f"Kiln's options may not reach torch.compile: {module_name} has no {path}")
                return
            patches.set(owner, name, lambda *args, **kwargs: wrapper(own, *args, **kwargs))

        patches.after_import(module_name, patch)

    def stamp_graph(own: Callable[..., None], details: Any, *args: Any, **kwargs: Any) -> None:
        own(details, *args, **kwargs)
        details.kiln_policy = f"kiln-{host.toggles().stamp}"

    # Inductor writes this hash into each kernel's source, by which it keeps the compiled kernel.
    def stamp_kernel(own: Callable[[], str]) -> str:
        return hashlib.sha256(f"{own()}-kiln-{host.toggles().stamp}".encode()).hexdigest().upper()

    def submit(own: Callable[..., Any], pool: object, job: Any, *args: Any, **kwargs: Any) -> Any:
        return own(pool, in_another_process("triton", job), *args, **kwargs)

    workers = "torch._inductor.compile_worker"
    wrap("torch._inductor.codecache", "FxGraphHashDetails.__init__", stamp_graph)
    wrap("torch.utils._triton", "triton_hash_with_backend", stamp_kernel)
    wrap(f"{workers}.subproc_pool", "SubprocPool.submit", submit)
    wrap(f"{workers}.tracked_process_pool", "TrackedProcessPoolExecutor.submit", submit)
