"""The contract of our own that import-linter runs."""

import pytest

grimp = pytest.importorskip("grimp")
contracts = pytest.importorskip("tests.architecture.contracts")


def cycle(imports):
    graph = grimp.ImportGraph()
    for pair in imports:
        importer, imported = pair.split()
        graph.add_import(importer=importer, imported=imported)
    contract = contracts.NoCycles("", {}, {})
    return set(contract.check(graph, verbose=False).metadata.get("cycle", ()))


def test_a_circle_of_modules_is_named_and_one_of_packages_is_allowed():
    assert cycle(["a.x b.y", "b.y b.z", "b.z a.x", "c a.x"]) == {"a.x", "b.y", "b.z"}
    assert cycle(["a.x b.y", "b.z a.w"]) == set()
