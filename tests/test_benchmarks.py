"""The benchmarks' page is renewed area by area, and holds no targets."""

from benchmarks import _page
from benchmarks.harness import Row


def test_an_area_replaces_only_its_own_section(tmp_path, monkeypatch):
    monkeypatch.setattr(_page, "PAGE", page := tmp_path / "benchmarks.md")
    page.write_text(_page.HEADING, "utf-8")
    _page.renew("results", [Row("Export", 2.5, "×", "1 s against 2.5 s", at_least=77)])
    _page.renew("roc", [Row("Old", 1)])
    _page.renew("roc", [Row("New", 1234.5, "MB")])
    rows = [line for line in page.read_text("utf-8").splitlines() if line.startswith("| ")]
    assert [row for row in rows if "What" not in row] == [
        "| New | 1,234 MB |  |",
        "| Export | 2.5 × | 1 s against 2.5 s |",
    ]
