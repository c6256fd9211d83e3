"""Dynamo and AOTAutograd keep whole compiled functions, above Inductor's caches.

They choose a key early, and fill its entry later: at a function's first call, or in its first
backward pass. Other options may hold by then.
"""

import functools
import inspect
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

from kiln._compiler import in_this_scope
from kiln.integrations._host import Host
from kiln.integrations._keys import stamp_of, with_stamp
from kiln.integrations._patches import Patches


def install(patches: Patches, host: Host) -> None:
    """It does not import torch."""
    _keep_backward_with_forward(patches, host)
    _stamp_precompile_cache(patches, host)
    _report_saved_code(patches, host)


def _keep_backward_with_forward(patches: Patches, host: Host) -> None:
    """A backward graph is compiled when it first runs, which on a GPU is on another thread."""
    savers: dict[str, Callable[..., None]] = {}  # By AOTAutograd's key.

    def compile_fx(own: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        signature = inspect.signature(own)
        call = signature.bind(*args, **kwargs)
        inner = call.arguments.get("inner_compile", signature.parameters["inner_compile"].default)
        call.arguments["inner_compile"] = in_this_scope(inner)
        return own(*call.args, **call.kwargs)

    # A scope can be carried to the backward pass, but the environment may have changed since.
    def save_if_unchanged(stamp: str, save: Callable[[], None]) -> None:
        if host.overrides().stamp == stamp:
            save()

    def make_key(own: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        result = own(*args, **kwargs)
        stamp = host.overrides().stamp
        savers[result[0]] = in_this_scope(functools.partial(save_if_unchanged, stamp))
        return result

    def save(own: Callable[..., None], key: str, *args: Any, **kwargs: Any) -> None:
        # An unknown key was made before the hook was installed, and so is a plain one.
        saver = savers.get(key, functools.partial(save_if_unchanged, ""))
        saver(lambda: own(key, *args, **kwargs))

    wrap, cache = patches.wrap_after_import, "torch._functorch._aot_autograd.autograd_cache"
    wrap("torch._inductor.compile_fx", "compile_fx", compile_fx)
    wrap(cache, "autograd_cache_key", make_key)
    wrap(cache, "AOTAutogradCache.save", save)


def _stamp_precompile_cache(patches: Patches, host: Host) -> None:
    """An entry holds all the graphs of one function. `torch.compile` looks it up at once."""
    stamps: dict[str, str] = {}  # By the name of a graph.

    def make_key(own: Callable[..., str], *args: Any, **kwargs: Any) -> str:
        return with_stamp(own(*args, **kwargs), host.overrides().stamp)

    def record_graph(own: Callable[..., None], context: object, artifact: Any) -> None:
        own(context, artifact)
        stamps[artifact.key] = host.overrides().stamp

    def write(own: Callable[..., None], cache: object, cache_entry: Any, path: str) -> None:
        if all(stamps.get(name, "") == stamp_of(path) for name in cache_entry.backends):
            own(cache, cache_entry, path)

    def load_graph(artifact: Any) -> Callable[..., Any]:
        graph, stamp, has_run = artifact.after_deserialization(), host.overrides().stamp, False

        def run(*args: Any, **kwargs: Any) -> Any:
            nonlocal has_run
            if not has_run and host.overrides().stamp != stamp:
                host.report_bypass(
                    "Dynamo's precompile cache gave the function its code when torch.compile "
                    "was called, under other options"
                )
            has_run = True
            return graph(*args, **kwargs)

        return run

    def install_graphs(own: Callable[..., Any], package: object, backends: Any, **more: Any) -> Any:
        checked = {
            name: SimpleNamespace(after_deserialization=functools.partial(load_graph, artifact))
            for name, artifact in backends.items()
        }
        return own(package, checked, **more)

    wrap = patches.wrap_after_import
    wrap("torch._dynamo.package", "CompilePackage.source_id_from_fn", make_key)
    wrap("torch._dynamo.package", "CompilePackage.install", install_graphs)
    wrap("torch._dynamo.package", "DiskDynamoCache.write", write)
    wrap("torch._dynamo.precompile_context", "PrecompileContext.record_artifact", record_graph)


def _report_saved_code(patches: Patches, host: Host) -> None:
    """A program names these files itself, so there is no key to put the policy in."""

    def load(own: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        host.report_bypass("the program loads code that torch compiled ahead of time")
        return own(*args, **kwargs)

    for module, path in (
        ("torch._dynamo.aot_compile", "AOTCompiledFunction.deserialize"),
        ("torch._inductor.standalone_compile", "CompiledArtifact.load"),
        ("torch.compiler.precompile", "load"),
        ("torch.export.pt2_archive._package", "AOTICompiledModel.__init__"),
    ):
        patches.wrap_after_import(module, path, load)
