"""The tests behind the verdicts, as tables that lead to the exhibits that they come from."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from pdecast.report.findings.verdicts import Finding, Test
from pdecast.report.gallery import Exhibit, Gallery
from pdecast.report.table import Cell, Table, three_digits

type Claims = Mapping[str, Sequence[Finding]]


def scoreboard(claims: Claims, gallery: Gallery) -> dict[str, Any]:
    """Call it last, since a link can lead only to an exhibit that has been made."""
    groups: dict[str, list[dict[str, Any]]] = {}
    for group, number, finding in _touched(claims):
        name = f"{group} {number}"
        beside = finding.beside and _evidence(finding.beside, gallery, f"{name} beside")
        claim = {"number": number, "finding": finding, "beside": beside}
        groups.setdefault(group, []).append(claim | {"evidence": _evidence(finding, gallery, name)})
    return {
        "groups": groups,
        "left_out": sum(map(len, claims.values())) - sum(map(len, groups.values())),
        "all": gallery.table(_all_tests(claims), "study", "findings"),
    }


def _touched(claims: Claims) -> Iterator[tuple[str, int, Finding]]:
    """A claim has the same number in every study."""
    for group, findings in claims.items():
        for number, each in enumerate(findings, start=1):
            if each.all_tests:
                yield group, number, each


def _evidence(finding: Finding, gallery: Gallery, name: str) -> dict[str, Exhibit | None]:
    """A table for each thing that is measured."""
    tables = {}
    for number, (measure, tests) in enumerate(finding.by_measure.items(), start=1):
        cells = (cell for test in tests for cell in _cells(test, gallery))
        table = Table.of("Test", cells, order=["Ours", "Must be", "Outcome", "Ratio of", "From"])
        tables[measure] = gallery.table(table, "claims", "evidence", f"{name}.{number}")
    return tables


def _cells(test: Test, gallery: Gallery) -> Iterator[tuple[str, str, Cell]]:
    estimate = test.estimate
    links = {
        anchor: ", ".join([source.section, *source.detail[:1]])
        for source in estimate.sources
        if (anchor := gallery.find(source))
    }
    # On a phone, the last column is out of sight.
    first = tuple((anchor, estimate.cell.value) for anchor in links if estimate.cell.value)[:1]
    yield test.label, "Ours", replace(estimate.cell, links=first)
    yield test.label, "Must be", Cell(test.wanted)
    yield test.label, "Outcome", Cell(test.outcome)
    if estimate.parts and not any(map(math.isnan, estimate.parts)):
        yield test.label, "Ratio of", Cell(" / ".join(map(three_digits, estimate.parts)))
    if links:
        yield test.label, "From", Cell("; ".join(links.values()), links=tuple(links.items()))


def _all_tests(claims: Claims) -> Table:
    columns = ["Verdict", "Published", "Measure", "Test", "Ours", "Must be", "Outcome"]
    rows: dict[str, list[Cell]] = {}
    for group, number, finding in _touched(claims):
        rows |= _rows(finding, f"{group} {number}")
        if finding.beside:
            rows |= _rows(finding.beside, f"{group} {number}, {finding.beside.setting}")
    return Table("Claim", columns, rows)


def _rows(finding: Finding, name: str) -> dict[str, list[Cell]]:
    return {
        f"{name}.{part}: {finding.claim}": [
            *map(Cell, [finding.verdict, finding.published, t.measure or finding.measure, t.label]),
            t.estimate.cell,
            *map(Cell, [t.wanted, t.outcome]),
        ]
        for part, t in enumerate(finding.tests, start=1)
    }
