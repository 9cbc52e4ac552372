from graphlib import CycleError, TopologicalSorter

import grimp

from tests.support import ROOT


def cycle_in(graph):
    imports = {module: graph.find_modules_directly_imported_by(module) for module in sorted(graph.modules)}
    try:
        TopologicalSorter(imports).prepare()
    except CycleError as error:
        return error.args[1][::-1]
    return []


def test_no_module_is_in_an_import_cycle():
    """Imports within functions and under `TYPE_CHECKING` count too."""
    packages = [path.parent.name for path in ROOT.glob("lake_*/__init__.py")]
    assert len(packages) == 7
    cycle = cycle_in(grimp.build_graph(*packages, cache_dir=None))
    assert not cycle, " imports ".join(cycle)


def test_a_cycle_through_a_function_and_an_annotation_is_found(tmp_path, monkeypatch):
    package = tmp_path / "circular"
    package.mkdir()
    (package / "__init__.py").touch()
    (package / "a.py").write_text("def load():\n    import circular.b\n")
    (package / "b.py").write_text("from typing import TYPE_CHECKING\nif TYPE_CHECKING:\n    import circular.a\n")
    monkeypatch.syspath_prepend(tmp_path)
    assert set(cycle_in(grimp.build_graph("circular", cache_dir=None))) == {"circular.a", "circular.b"}
