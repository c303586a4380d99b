"""JUnit XML. A failure is a wrong result; an error is a result that could not be had."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from os import PathLike
from typing import Literal, NamedTuple
from xml.etree import ElementTree as xml

from cleanstage.report.output import output
from cleanstage.report.text import clipped, visible


class Case(NamedTuple):
    group: str
    """The test suite that it appears in: an agent, or a control."""
    name: str
    outcome: Literal["passed", "failure", "error", "skipped"] = "passed"
    message: str = ""
    detail: str = ""
    seconds: float = 0


def write_junit(
    path: str | PathLike[str], title: str, cases: Iterable[Case], marks: Sequence[str] = ()
) -> None:
    """`marks` say why the results are not to be trusted, as under `--isolation shared`."""
    groups: dict[str, list[Case]] = defaultdict(list)
    for case in cases:
        groups[case.group].append(case)
    root = xml.Element("testsuites", _totals(title, [case for each in groups.values() for case in each]))
    for group, members in groups.items():
        suite = xml.SubElement(root, "testsuite", _totals(group, members))
        if marks:
            properties = xml.SubElement(suite, "properties")
            for mark in marks:
                xml.SubElement(properties, "property", name="warning", value=visible(mark))
        suite.extend(_case(title, case) for case in members)
    xml.indent(root)
    with output(path, "JUnit file") as file:
        file.write(f'<?xml version="1.0" encoding="utf-8"?>\n{xml.tostring(root, encoding="unicode")}\n')


def _totals(name: str, cases: Sequence[Case]) -> dict[str, str]:
    outcomes = Counter(case.outcome for case in cases)
    return {
        "name": visible(name),
        "tests": str(len(cases)),
        "failures": str(outcomes["failure"]),
        "errors": str(outcomes["error"]),
        "skipped": str(outcomes["skipped"]),
        "time": f"{sum(case.seconds for case in cases):.3f}",
    }


def _case(title: str, case: Case) -> xml.Element:
    classname = visible(f"{title}.{case.group}")
    element = xml.Element(
        "testcase", classname=classname, name=visible(case.name), time=f"{case.seconds:.3f}"
    )
    detail = visible(clipped(case.detail or case.message, 20_000))
    if case.outcome != "passed":
        xml.SubElement(element, case.outcome, message=visible(clipped(case.message, 500))).text = detail
    elif detail:
        xml.SubElement(element, "system-out").text = detail
    return element
