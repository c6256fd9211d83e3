import pytest
from compare_nvcc_calls import compare
from sessions import KILN, path_of


@pytest.mark.slow
def test_with_nothing_set_random_calls_get_nvccs_own_results():
    differences, ways = compare(KILN, path_of("nvcc"), range(16))
    assert not differences, "\n".join(differences)
    assert ways["hit"] >= 16 and ways["parked front end"] > 0
