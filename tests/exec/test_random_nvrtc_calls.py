from compare_nvrtc_calls import compare, uncovered_functions
from sessions import KILN, path_of


def test_the_random_calls_cover_every_exported_function():
    assert not uncovered_functions(path_of("nvrtc"))


def test_with_nothing_set_random_calls_get_nvrtcs_own_answers():
    result = compare(KILN, path_of("nvrtc"), range(80))
    assert not result.differences, "\n".join(result.differences)
    assert result.takes_enough(), result
