"""The example notebook runs as it stands, in a real kernel."""

import nbformat
from nbclient import NotebookClient

from tests.helpers import ROOT


def test_the_notebook_goes_from_a_policy_in_a_cell_to_a_table_and_a_figure(monkeypatch, tmp_path):
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    for name in ("IPYTHONDIR", "JUPYTER_RUNTIME_DIR"):
        monkeypatch.setenv(name, str(tmp_path / name))
    notebook = nbformat.read(ROOT / "examples" / "evaluation.ipynb", as_version=4)
    NotebookClient(notebook, timeout=280, startup_timeout=200).execute()

    _policy, *evaluation = [cell for cell in notebook.cells if cell.cell_type == "code"]
    assert sum(len(cell.source.splitlines()) for cell in evaluation) <= 25
    assert {output.output_type for cell in evaluation for output in cell.outputs} == {
        "execute_result"
    }
    _, table, figure = (cell.outputs[0].data for cell in evaluation)
    assert "| Interval=240 | Interval=180 | Interval=150 |" in table["text/markdown"]
    assert table["text/markdown"].count("±") == 2 * 3 * 3
    assert [figure["image/svg+xml"].count(f">{name}<") for name in ("FIFO", "Ours")] == [1, 1]
