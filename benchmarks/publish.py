"""Prints saved runs whole, as Markdown. It can instead put their summary in a page, and draw the chart."""

import argparse
import os
import re
from pathlib import Path

import msgspec

from benchmarks.chart import PANELS, chart
from benchmarks.report import markdown
from benchmarks.results import Results
from benchmarks.summary import summary

_PLACE = re.compile(r"(?<=<!-- results: begin -->\n).*(?=<!-- results: end -->)", re.DOTALL)


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.publish", description=__doc__)
    parser.add_argument("results", type=Path, nargs="+", help="files that --json wrote; a part's last run counts")
    parser.add_argument("--json", type=Path, help="save the runs as one in this file")
    parser.add_argument("--chart", type=Path, help="draw the chart in this SVG file")
    parser.add_argument("--page", type=Path, help="replace what is between this page's results markers")
    options = parser.parse_args(arguments)
    try:
        results = _joined([_read(path) for path in options.results])
        page = options.page.read_text() if options.page else ""
    except (OSError, ValueError) as error:
        parser.error(str(error))
    if options.page and not _PLACE.search(page):
        parser.error(f"{options.page} needs the lines <!-- results: begin --> and <!-- results: end -->")
    if options.chart and (missing := [part for part in PANELS if part not in results.parts]):
        parser.error(f"the chart needs a run that includes {', '.join(missing)}")
    if options.json:
        results.save(options.json)
    if options.chart:
        options.chart.write_text(chart(results))
    if options.page:
        text = summary(results)
        if options.chart:
            link = os.path.relpath(options.chart, options.page.parent)
            text = f"![CPU per request]({link})\n\n{text}"
        options.page.write_text(_PLACE.sub(lambda _: f"\n{text}\n\n", page))
    else:
        print(markdown(results))


def _read(path: Path) -> Results:
    try:
        return msgspec.json.decode(path.read_bytes(), type=Results)
    except msgspec.DecodeError as error:
        raise ValueError(f"{path} is not a run saved with --json: {error}") from None


def _joined(runs: list[Results]) -> Results:
    versions = {name: version for run in runs for name, version in run.versions.items()}
    if any(run.machine != runs[0].machine or not run.versions.items() <= versions.items() for run in runs):
        raise ValueError("the runs were not all made on one machine, with the same versions")
    return Results(
        "; ".join(dict.fromkeys(run.command for run in runs)),
        runs[0].machine,
        versions,
        {name: reason for run in runs for name, reason in run.skipped.items() if name not in versions},
        {name: outcome for run in runs for name, outcome in run.parts.items()},
    )


if __name__ == "__main__":
    main()
