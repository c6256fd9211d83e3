"""Inductor compiles Triton's kernels in pools of threads and processes, and has its own caches."""

import concurrent.futures
from collections.abc import Callable
from types import ModuleType
from typing import Any

from kiln._compiler import in_this_scope
from kiln.integrations import _pools
from kiln.integrations._host import Host
from kiln.integrations._keys import digest_with_stamp, with_stamp
from kiln.integrations._patches import Patches


def install(patches: Patches, host: Host) -> None:
    """It does not import torch."""
    _stamp_keys(patches, host)
    _follow_into_pools(patches)


def _stamp_keys(patches: Patches, host: Host) -> None:
    # The key of a graph is a hash of this object's attributes. AOTAutograd's key includes them.
    def stamp_graph(own: Callable[..., None], details: Any, *args: Any, **kwargs: Any) -> None:
        own(details, *args, **kwargs)
        if stamp := host.overrides().stamp:
            details.kiln_policy = stamp

    # Inductor writes this hash into each kernel's source, by which it keeps the compiled kernel and
    # the results of tuning it.
    def stamp_kernel(own: Callable[[], str]) -> str:
        return digest_with_stamp(own(), host.overrides().stamp).upper()

    # It also keeps the sources that it has made from templates, with that hash in them.
    def stamp_template(own: Callable[..., str | None], *args: Any, **kwargs: Any) -> str | None:
        key = own(*args, **kwargs)
        return key and with_stamp(key, host.overrides().stamp)

    wrap = patches.wrap_after_import
    wrap("torch._inductor.codecache", "FxGraphHashDetails.__init__", stamp_graph)
    wrap("torch.utils._triton", "triton_hash_with_backend", stamp_kernel)
    wrap("torch._inductor.select_algorithm", "GeneratedCodeCache.make_key", stamp_template)


def _follow_into_pools(patches: Patches) -> None:
    def submit(own: Callable[..., Any], pool: object, job: Any, /, *args: Any, **named: Any) -> Any:
        return own(pool, _pools.in_another_process("triton", job), *args, **named)

    def submit_to_thread(own: Callable[..., Any], job: Any, /, *args: Any, **named: Any) -> Any:
        return own(in_this_scope(job), *args, **named)

    # This pool lasts as long as the process, and may be older than the hook.
    def get_worker_pool(own: Callable[..., object], *args: Any) -> object:
        pool = own(*args)
        if isinstance(pool, concurrent.futures.ThreadPoolExecutor) and "submit" not in vars(pool):
            patches.wrap(pool, "submit", submit_to_thread)
        return pool

    def patch_thread_workers(module: ModuleType) -> None:
        if hasattr(module.AsyncCompile, "get_worker_pool"):  # torch 2.11 has only processes.
            patches.wrap(module.AsyncCompile, "get_worker_pool", get_worker_pool)

    def replace_executors(module: ModuleType) -> None:
        for name, executor in _pools.executors("triton", patches).items():
            if hasattr(module, name):
                patches.set(module, name, executor)

    wrap, workers = patches.wrap_after_import, "torch._inductor.compile_worker"
    wrap(f"{workers}.subproc_pool", "SubprocPool.submit", submit)
    wrap(f"{workers}.tracked_process_pool", "TrackedProcessPoolExecutor.submit", submit)
    patches.after_import("torch._inductor.async_compile", patch_thread_workers)
    # These compile and time the candidates of max-autotune.
    wrap("torch._inductor.autotune_process", "TuningProcess.put", submit)
    patches.after_import("torch._inductor.autotune_process", replace_executors)
    patches.after_import("torch._inductor.select_algorithm", replace_executors)
