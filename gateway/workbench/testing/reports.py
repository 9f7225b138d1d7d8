"""A run's results, for a terminal and as JUnit XML."""

from collections.abc import Iterator
from itertools import groupby
from pathlib import Path
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from rich.text import Text

from gateway.facts.units import counted
from gateway.facts.visible import one_line
from gateway.model.errors import ConfigError
from gateway.workbench.checking.text import errors_text
from gateway.workbench.testing.outcomes import Outcome
from gateway.workbench.testing.suite import Results

_MARKS = {"passed": ("PASS", "green"), "failed": ("FAIL", "bold red"), "skipped": ("SKIP", "yellow")}
_MAX_NOTES = 20


def results_text(results: Results, *, verbose: bool) -> Iterator[Text]:
    for test in results.tests:
        if verbose or test.status != "passed":
            yield Text.assemble(_MARKS[test.status], one_line(f" {test.file}:{test.line}: {test.name}"))
            yield from (Text(f"  {line}") for line in _details(test))
            notes = test.notes if verbose else test.notes[:_MAX_NOTES]
            yield from (Text(f"  | {one_line(note)}", "dim") for note in notes)
            if more := len(test.notes) - len(notes):
                yield Text(f"  | and {more} more, which --verbose shows", "dim")
    yield from errors_text(results.errors)
    summary = [f"{results.passed} passed", f"{results.failed} failed"]
    summary += [f"{results.skipped} skipped"] if results.skipped else []
    summary += [counted(len(results.errors), "error")] if results.errors else []
    yield Text(", ".join(summary) + ".", "green" if results.ok else "red")


def write_junit(results: Results, path: Path) -> None:
    """A file that does not load is a test in error, so that CI cannot show such a run as green."""
    root = Element("testsuites", name="ptc-gateway policy test")
    for file, tests in groupby(results.tests, lambda test: one_line(test.file)):
        suite = SubElement(root, "testsuite", name=file)
        for test in tests:
            place = {"classname": file, "file": file, "line": str(test.line)}
            case = SubElement(suite, "testcase", place, name=one_line(test.name), time=f"{test.seconds:.3f}")
            if test.status == "skipped":
                SubElement(case, "skipped")
            elif failure := next(iter(test.failures), None):
                message = one_line(f"{failure.subject}: expected {failure.expected}, got {failure.got}")
                SubElement(case, "failure", message=message).text = "\n".join(_details(test))
            if test.notes:
                SubElement(case, "system-out").text = "\n".join(map(one_line, test.notes))
    if results.errors:
        suite = SubElement(root, "testsuite", name="loading")
        for error in results.errors:
            case = SubElement(suite, "testcase", name=one_line(error.place), classname=one_line(error.file))
            SubElement(case, "error", message=one_line(error.message))
    for parent in (root, *root):
        for count, tag in (("tests", "testcase"), ("failures", "failure"), ("errors", "error"), ("skipped", "skipped")):
            parent.set(count, str(len(parent.findall(f".//{tag}"))))
    indent(root)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(tostring(root, "utf-8", xml_declaration=True))
    except OSError as error:
        raise ConfigError(f"{path}: cannot be written ({error.strerror}). Change --junit.") from None


def _details(test: Outcome) -> Iterator[str]:
    for failure in test.failures:
        yield one_line(f"{failure.place}: {failure.subject}")
        yield one_line(f"  expected: {failure.expected}")
        yield one_line(f"  got:      {failure.got}")
