"""Damage that loses nothing must change nothing. Any other may lose figures, and never make one."""

import html
import json
import quopri
import re
import textwrap

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gpuaccept.model.errors import UsageError
from logs.printing import EVERY_TOOL, SUPPLIERS_TOOLS, Imported, device_query, smi_table

CONSOLE = "".join(f"ops@node1:~$ ./{name}\n{text}" for name, text in EVERY_TOOL.items())


def each_line(change):
    return lambda text: "".join(
        change(number, line) + "\n" for number, line in enumerate(text.splitlines(), 1)
    )


def fold(width):
    return each_line(lambda _, line: "\n".join(re.findall(f".{{1,{width}}}", line.expandtabs())))


HARMLESS = {
    "one line": lambda text: " ".join(text.split()) + "\n",
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "UTF-16": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "UTF-16 without a mark": lambda text: text.encode("utf-16-le"),
    "no-break spaces": lambda text: text.replace(" ", "\xa0"),
    "curly quotes": lambda text: re.sub(r'"(.*)"', "\u201c\\1\u201d", text),
    "mail quotes": each_line(lambda _, line: f">> > {line}"),
    "comments": each_line(lambda _, line: f"// {line}"),
    "bullets": each_line(lambda _, line: "- " + " ".join(line.split())),
    "line numbers": each_line(lambda number, line: f"{number:6}\t{line}"),
    "line numbers on their own": each_line(lambda number, line: f"{number}\n{line}"),
    "time stamps": each_line(lambda _, line: f"2025-06-07T08:09:10.111Z {line}"),
    "pdsh": each_line(lambda _, line: f"node1: {line}"),
    "colours": each_line(lambda _, line: f"\x1b[1;32m{line}\x1b[0m"),
    "fence": lambda text: f"Here it is:\n```console\n{text}```\nThanks\n",
    "web page": lambda text: "Sign in\n" + "".join(f"{n}\n" for n in range(1, 99)) + text,
    "HTML": lambda text: "<p>" + html.escape(text).replace("\n", "<br>\n") + "</p>",
    "notebook": lambda text: json.dumps({"text": text.splitlines(keepends=True)}, indent=1),
    "mail file": lambda text: (
        b"Content-Transfer-Encoding: quoted-printable\n\n" + quopri.encodestring(text.encode())
    ),
    "80 columns": fold(80),
    "72 columns": fold(72),
}


def content(found):
    """Everything that was read, without where it was read."""
    devices = [device.model_dump() for device in found.devices]
    figures = [(m.metric, m.gpus, m.value, m.parameters) for m in found.measurements]
    results = [(r.test, r.gpus, r.errors) for each in found.evidence for r in each.integrity]
    return devices, figures, results, [(h.driver_version, h.libraries) for h in found.hosts]


@pytest.mark.parametrize("damage", HARMLESS)
def test_harmless_damage_changes_nothing(damage):
    for text in (*EVERY_TOOL.values(), CONSOLE):
        assert content(Imported(HARMLESS[damage](text))) == content(Imported(text)), text


@pytest.mark.parametrize("damage", ["one line", "mail quotes", "time stamps", "pdsh", "colours"])
def test_harmless_damage_changes_nothing_of_suppliers_tools(damage):
    for text in SUPPLIERS_TOOLS.values():
        found = Imported(HARMLESS[damage](text))
        assert content(found) == content(Imported(text)), text
        assert not found.troubles(), text


def test_a_word_is_mended_where_the_width_is_not_known():
    text = device_query().replace("Total amount of global mem", "Total amount of the global mem\n")
    assert Imported(text).devices[0].memory_bytes == 42_298_834_944


def test_line_numbers_are_those_of_the_file_as_it_was_given():
    text = "Dear buyer,\n\n" + HARMLESS["mail quotes"](smi_table())
    assert Imported(text).evidence[1].notes["printed"]["memory_bytes"]["line"] == 7


def test_interleaved_hosts_are_taken_apart():
    lines = zip(smi_table(degrees=41).splitlines(), smi_table(degrees=52).splitlines(), strict=True)
    found = Imported("".join(f"gpu01: {one}\ngpu02: {other}\n" for one, other in lines))
    assert [host.name for host in found.hosts] == ["gpu01", "gpu02"]
    assert [device.readings["temperature_c"] for device in found.devices] == [41, 52]


def numbers(found):
    """Each number that was read, with what it was read as."""
    read = {m.context["printed"] for m in found.measurements if m.value is not None}
    for evidence in found.evidence:
        for key, fact in evidence.notes.get("printed", {}).items():
            read |= {
                (key, n) for n in re.findall(r"\d+(?:\.\d+)*", fact["printed"]) if key != "name"
            }
    return read


WHOLE = {name: numbers(Imported(text)) for name, text in EVERY_TOOL.items()}


@st.composite
def losses(draw):
    """A log that is cut short or has lost lines, and then takes harmless damage."""
    name = draw(st.sampled_from(sorted(EVERY_TOOL)))
    lines = EVERY_TOOL[name].splitlines(keepends=True)
    for _ in range(draw(st.integers(0, 3))):
        row = draw(st.integers(0, len(lines) - 1))
        lines[row] = draw(st.sampled_from(["", "...\n", "[snip]\n"]))
    damage = draw(st.sampled_from(["one line", "CRLF", "mail quotes", "colours", "bullets"]))
    text = HARMLESS[damage]("".join(lines))
    return name, text[: draw(st.integers(0, len(text)))] if draw(st.booleans()) else text


@settings(max_examples=300, derandomize=True, deadline=None, database=None)
@given(losses())
def test_losses_invent_no_number(loss):
    name, text = loss
    try:
        found = Imported(text)
    except UsageError as error:
        assert "Supported: deviceQuery" in str(error) or "it is not text" in str(error)
    else:
        assert numbers(found) <= WHOLE[name]


@settings(max_examples=80, derandomize=True, deadline=None, database=None)
@given(st.randoms(use_true_random=True), st.integers(1, 25))
def test_noise_never_crashes_the_readers_or_the_judge(random, edits):
    text = "".join(random.sample([*EVERY_TOOL.values(), *SUPPLIERS_TOOLS.values()], 3))
    for _ in range(edits):
        at, other = random.randrange(len(text)), random.randrange(len(text))
        junk = ["", "9" * 400, "0", "-1", "nan", "\0", "\n", "|", "<", "\u0663", text[other:][:90]]
        text = text[:at] + random.choice(junk) + text[at + random.choice([0, 1, 9]) :]
    text = random.choice([str, fold(random.randint(30, 90)), textwrap.fill])(text)
    try:
        verdict = Imported(text).verdict()
    except UsageError as error:
        assert "Supported: deviceQuery" in str(error) or "it is not text" in str(error)
    else:
        assert verdict.verdict in ("incomplete", "reject")
