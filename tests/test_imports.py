"""What the layers' contract leaves open: the imports within a package."""

import graphlib

import pytest

grimp = pytest.importorskip("grimp")


@pytest.fixture(scope="module")
def graph():
    return grimp.build_graph("fastqd", include_external_packages=True, cache_dir=None)


def test_there_is_no_import_circle(graph):
    """Imports inside functions and for type checking count too."""
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    assert set(graphlib.TopologicalSorter(imports).static_order()) == graph.modules
