import pytest
from compare_mixes import compare

QUICK = {"nvrtc": 8, "nvcc": 1, "nvcc-object": 1, "nvvm": 6, "llvm": 6, "ptx": 6}


@pytest.mark.parametrize("route", QUICK)
def test_each_kernel_has_the_instructions_of_a_whole_compile(route, tmp_path):
    assert [seed for seed in range(QUICK[route]) if compare(route, seed, tmp_path)] == []


@pytest.mark.slow
@pytest.mark.parametrize("route", QUICK)
def test_many_more_mixes(route, tmp_path):
    assert [
        seed for seed in range(100, 100 + 8 * QUICK[route]) if compare(route, seed, tmp_path)
    ] == []
