"""JUnit XML, for CI systems: a suite for each card or part, a case for each check."""

from collections import Counter
from collections.abc import Iterable
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from gpuaccept.model.verdict import Check, Verdict
from gpuaccept.report import words
from gpuaccept.report.exports.grouping import Group, account, by_card, label

# JUnit has no warning: `warn` and `waived` pass, as the exit status does, and say so in the output.
_ELEMENTS = {"fail": "failure", "error": "error", "missing": "error", "skip": "skipped"}
_IDENTITY = {"kind", "name", "model", "serial", "uuid", "pci_address", "firmware"}


def _add(parent: Element, tag: str, text: str = "", **attributes: object) -> Element:
    written = {key: words.printable(str(value)) for key, value in attributes.items()}
    element = SubElement(parent, tag, written)
    element.text = words.printable(text)
    return element


def _totals(checks: Iterable[Check]) -> dict[str, str]:
    counts = Counter(_ELEMENTS.get(check.status) for check in checks)
    totals = {"failures": counts["failure"], "errors": counts["error"], "tests": counts.total()}
    return {key: str(count) for key, count in (totals | {"skipped": counts["skipped"]}).items()}


def _suite(root: Element, verdict: Verdict, group: Group, seal: str | None) -> None:
    name = group.name if verdict.origin == "measured" else f"{group.name} ({verdict.origin})"
    suite = _add(
        root,
        "testsuite",
        name=name,
        hostname=group.host,
        timestamp=f"{verdict.started:%Y-%m-%dT%H:%M:%S}",
        **_totals(group.checks),
    )
    facts = verdict.model_dump(include={"run", "origin", "verdict", "tool_version"})
    if seal:
        facts["seal"] = seal
    if group.card:
        facts |= group.card.model_dump(exclude={"verdict"}, exclude_none=True)
    if group.part:
        facts |= group.part.model_dump(include=_IDENTITY, exclude_none=True)
    properties = _add(suite, "properties")
    for key, value in facts.items():
        _add(properties, "property", name=key, value=value)
    seen: Counter[str] = Counter()
    for check in group.checks:
        title = label(check)
        seen[title] += 1  # CI systems merge cases of one name
        title += f" #{seen[title]}" if seen[title] > 1 else ""
        case = _add(suite, "testcase", classname=name, name=title)
        if tag := _ELEMENTS.get(check.status):
            kind = {} if tag == "skipped" else {"type": check.status}
            _add(case, tag, account(check), message=check.message, **kind)
        else:
            _add(case, "system-out", f"{check.status}: {account(check)}")


def as_junit(verdict: Verdict, seal: str | None = None) -> str:
    name = words.printable(f"gpuaccept {verdict.run} ({verdict.origin})")
    root = Element("testsuites", _totals(verdict.checks), name=name)
    for group in by_card(verdict):
        _suite(root, verdict, group, seal)
    indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{tostring(root, encoding="unicode")}\n'
