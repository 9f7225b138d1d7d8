from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

import msgspec
import pytest

from benchmarks import __main__ as bench
from benchmarks.chart import PANELS
from benchmarks.publish import main
from benchmarks.results import Outcome, Results, at_most
from benchmarks.summary import summary

PAGE = Path(__file__).parents[2] / "docs/performance.md"
ROWS = {"ptc-gateway": {"CPU ms": 2.0}, "A & B": {"CPU ms": 8.0}, "no proxy": {"Requests/s": 1234.0}}


@pytest.fixture
def saved(tmp_path, monkeypatch):
    for name in PANELS:
        monkeypatch.setitem(bench.PARTS, name, lambda run: Outcome("Title", ROWS, [at_most("Ratio", 3.0, 2.5)]))
    path = tmp_path / "run.json"
    assert bench.main(["--only", *PANELS, "--json", str(path), "--peers", str(tmp_path)]) == 1
    return path


def test_a_run_that_meets_its_targets_succeeds(tmp_path, monkeypatch, capsys):
    monkeypatch.setitem(bench.PARTS, "one-call", lambda run: Outcome("Title", ROWS, [at_most("Ratio", 2.0, 3)]))
    assert bench.main(["--only", "one-call", "--peers", str(tmp_path)]) == 0
    assert "met: Ratio: 2.00 (at most 3)" in capsys.readouterr().out


def test_the_page_is_the_summary_of_the_published_run():
    results = msgspec.json.decode(PAGE.with_name("benchmark.json").read_bytes(), type=Results)
    assert f"\n{summary(results)}\n" in PAGE.read_text()


def test_runs_of_one_machine_are_published_as_one(saved, tmp_path, capsys):
    later, both = tmp_path / "later.json", tmp_path / "both.json"
    results = msgspec.json.decode(saved.read_bytes(), type=Results)
    again = replace(results, parts={"stream": Outcome("Again", ROWS, [])})
    again.save(later)
    main([str(saved), str(later), "--json", str(both)])
    assert msgspec.json.decode(both.read_bytes(), type=Results).parts == results.parts | again.parts
    replace(again, machine="another").save(later)
    with pytest.raises(SystemExit):
        main([str(saved), str(later)])
    assert "one machine" in capsys.readouterr().err


def test_a_saved_run_prints_as_markdown(saved, capsys):
    main([str(saved)])
    lines = capsys.readouterr().out.splitlines()
    assert {"| Ratio | at most 2.5 | 3.00 | missed |", "| no proxy | - | 1,234 |"} <= set(lines)
    assert "LiteLLM was not installed, and was skipped." in lines


def test_bars_are_in_proportion(saved, tmp_path):
    main([str(saved), "--chart", str(tmp_path / "chart.svg")])
    _paper, *bars = ElementTree.parse(tmp_path / "chart.svg").iterfind("{*}rect")
    widths = [float(bar.get("width")) for bar in bars]
    assert [width / widths[0] for width in widths] == [1, 4] * len(PANELS)


def test_publishing_again_replaces_only_the_results(saved, tmp_path):
    page, original = tmp_path / "page.md", PAGE.read_text()
    page.write_text(original)
    for _ in range(2):
        main([str(saved), "--page", str(page), "--chart", str(tmp_path / "chart.svg")])
    text = page.read_text()
    assert text.count("](chart.svg)") == text.count("| **6 KB** | 2.00 |") == 1
    assert "at most" not in text and "missed" not in text
    assert text.startswith(original.partition("<!-- results: begin -->")[0])
    assert text.endswith(original.partition("<!-- results: end -->")[2])


def test_a_chart_of_a_partial_run_is_refused(saved, tmp_path, capsys):
    results = msgspec.json.decode(saved.read_bytes())
    del results["parts"]["stream"]
    saved.write_bytes(msgspec.json.encode(results))
    with pytest.raises(SystemExit):
        main([str(saved), "--chart", str(tmp_path / "chart.svg")])
    assert "needs a run that includes stream" in capsys.readouterr().err
