"""What a tuner needs and no GPU is needed for: batches, futures, pickles and bundles."""

import asyncio
import multiprocessing
import pickle
import subprocess
import sys
from concurrent.futures import CancelledError

import pytest
from test_compile import ENDLESS

import kiln

STORE = 'extern "C" __global__ void NAME(int* p, float x) { *p = N; }'


def test_each_source_of_a_batch_has_its_own_options():
    results = kiln.Compiler().compile_many(
        [
            (STORE, {"define_macro": {"N": 41}}),
            STORE,
            (STORE, {"define_macro": {"N": 42}, "fma": False}),
        ],
        "compute_90",
        return_exceptions=True,
        fma=True,
    )
    assert b"41" in results[0].image and "fma = true" in results[0].policy
    assert isinstance(results[1], kiln.CompileError)
    assert b"42" in results[2].image and "fma = false" in results[2].policy


def test_macros_from_a_dict():
    source = "#ifdef FLAG\n__global__ void k(TYPE* p) { *p = N * ON; }\n#endif"
    macros = {
        "FLAG": None,
        "TYPE": "unsigned int",
        "N": 57,
        "ON": pytest.importorskip("numpy").True_,
    }
    assert b", 57;" in kiln.compile(source, "compute_90", define_macro=macros).image


@pytest.mark.parametrize(
    "options",
    [
        {"include_path": {"a": 1}},
        {"define_macro": {1: 2}},
        {"define_macro": {"N": [1]}},
        {"name": object()},
        {"define_macro": {"N=1"}},
    ],
)
def test_a_value_of_the_wrong_type_is_a_usage_error(options):
    with pytest.raises(kiln.UsageError, match=r", not (dict|int|list|object|set)$"):
        kiln.compile(STORE, "sm_90", **options)


def test_asynchronous_compiles():
    with kiln.options(define_macro={"N": 43}):
        good, bad = kiln.compile_async(STORE, "compute_90"), kiln.compile_async("bad", "sm_90")
    assert b"43" in good.result().image
    assert isinstance(bad.exception(), kiln.CompileError)
    assert isinstance(kiln.compile_async(STORE, "sm_90", no_option=1).exception(), kiln.UsageError)

    async def awaited():
        return await asyncio.wrap_future(kiln.compile_async(STORE, "sm_90", define_macro="N=1"))

    assert asyncio.run(awaited()).kernels[0].name == "NAME"


def test_cancelling_frees_the_worker():
    compiler = kiln.Compiler(workers=1)
    endless = compiler.compile_async(ENDLESS, "sm_90")
    after = compiler.compile_async(STORE, "sm_90", define_macro="N=1")
    assert endless.cancel()
    assert after.result(timeout=30).kernels
    with pytest.raises(CancelledError):
        endless.result()


def test_python_exits_with_a_compile_under_way():
    program = f"import kiln; kiln.compile_async({ENDLESS!r}, 'sm_90')"
    result = subprocess.run([sys.executable, "-c", program], capture_output=True, timeout=30)
    assert (result.returncode, result.stderr) == (0, b"")


def compile_later(source):
    return kiln.compile_async(source, "sm_90", fast_math=False).result()


def test_sources_artifacts_and_bundles_cross_processes():
    source = kiln.Source(
        '#include "n.h"\ntemplate <int> __global__ void k(float x) { N; }',
        headers={"n.h": "#define N"},
        name_expressions=["k<1>"],
    )
    here = compile_later(source)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        there = pool.apply(compile_later, [source])
    for name in ("image", "arch", "format", "route", "policy", "log", "warnings"):
        assert getattr(there, name) == getattr(here, name)
    assert there.symbol("k<1>") == here.kernels[0].name
    plain = pickle.loads(pickle.dumps(kiln.compile(STORE, "sm_90", define_macro="N=1")))
    assert plain.kernels[0].types[1] == "float"
    bundle = kiln.Bundle.join([there, plain])
    assert pickle.loads(pickle.dumps(bundle)).serialize() == bundle.serialize()


def test_a_bundle_of_artifacts_files_and_sources(tmp_path):
    first, second = kiln.compile_many(
        [(STORE, {"define_macro": {"NAME": name, "N": 1}, "fma": False}) for name in "ab"], "sm_90"
    )
    (tmp_path / "b.cubin").write_bytes(second.image)
    bundle = kiln.bundle([first, tmp_path / "b.cubin", "__global__ void c() {}"], ["sm_90"])
    assert [module.images[0].image for module in bundle.modules[:2]] == [first.image, second.image]
    assert ["fma = false" in module.policy for module in bundle.modules] == [True, False, False]
    with pytest.raises(kiln.UsageError, match="kernel a is there twice"):
        kiln.bundle([first, second, first])
