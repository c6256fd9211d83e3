import compare_edges
import pytest


@pytest.mark.slow
def test_sources_near_the_edge_of_each_shortcut_compile_as_without_it():
    _, differences = compare_edges.compare([*range(128), 3799, 4557])
    assert differences == []
