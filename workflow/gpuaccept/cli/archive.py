"""The commands that work on finished runs: compare, baseline, verify, export, history, trend."""

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import typer

from gpuaccept.cli.options import JUDGING, with_settings
from gpuaccept.cli.runs import RunArgument, judge_again
from gpuaccept.model.errors import EXIT_STATUS, UsageError, writing
from gpuaccept.model.settings import UserConfig, where_runs_are
from gpuaccept.model.units import counted
from gpuaccept.model.user_config import anchor
from gpuaccept.pipeline.progress import say, showing_steps

HostsOption = Annotated[
    str | None, typer.Option(metavar="HOSTS", help="Only these hosts, as in gpu[01-04].")
]
SerialOption = Annotated[
    str | None,
    typer.Option(metavar="TEXT", help="The results of the part with this serial, UUID or GUID."),
]


def _results(given: UserConfig) -> Path:
    return Path(where_runs_are(given).results)


def _find(ref: str, given: UserConfig) -> Path:
    from gpuaccept.archive.folder import find_run

    return find_run(ref, _results(given))


def _print(line: str) -> None:
    """One line of standard output, whatever a file or a host is called."""
    shown = "".join(char if char.isprintable() else ascii(char)[1:-1] for char in line)
    encoding = sys.stdout.encoding or "utf-8"
    with writing("standard output"):
        print(shown.encode(encoding, "backslashreplace").decode(encoding), flush=True)


def _print_table(rows: Sequence[Sequence[str]]) -> None:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        _print("  ".join(map(str.ljust, row, widths)).rstrip())


@with_settings(*(key for key in JUDGING if key != "previous"))
def compare(
    old: Annotated[
        str, typer.Argument(metavar="OLD", help="The earlier run, or last, or last-driver.")
    ],
    new: Annotated[str, typer.Argument(metavar="NEW", help="The run to judge against it.")],
    given: UserConfig,
) -> None:
    """Judge NEW against OLD, part by part, into a new run."""
    if not old or not new:
        raise UsageError("compare needs two runs, and one of the names is empty")
    judge_again(given | anchor({"evidence": new, "previous": old}, [Path.cwd()]))


@with_settings("results")
def baseline(
    runs: Annotated[list[str], typer.Argument(metavar="RUN...", help="Runs to learn from.")],
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="FILE", help="The YAML to write, or -.")
    ],
    given: UserConfig,
) -> None:
    """Learn limits for each model from accepted runs."""
    from gpuaccept.judge.baseline import baseline_text
    from gpuaccept.pipeline.finished.learning import learn_baseline
    from gpuaccept.pipeline.finished.output import output_file

    learnt, left_out = learn_baseline(_find(ref, given) for ref in runs)
    with output_file(output) as file:
        file.write(baseline_text(learnt).encode())
    for line in left_out:
        say(f"Left out {line}")
    models = ", ".join(dict.fromkeys(limit.model or "the hosts" for limit in learnt.limits))
    limits = counted(len(learnt.limits), "limit")
    say(f"Wrote {output}: {limits} for {models}, from {learnt.origin} runs")


@with_settings("results")
def verify(
    run: RunArgument,
    given: UserConfig,
    allowed_signers: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Require a signature by one of these SSH keys."),
    ] = None,
) -> None:
    """Check a run against its seal. Exit status 3 means that it was altered."""
    from gpuaccept.pipeline.finished.verifying import verify_run

    intact, lines = verify_run(_find(run, given), allowed_signers)
    for line in lines:
        _print(line)
    raise typer.Exit(0 if intact else EXIT_STATUS["reject"])


@with_settings("results")
def export(
    run: RunArgument,
    given: UserConfig,
    kind: Annotated[
        str | None,
        typer.Option(
            "--format",
            "-f",
            metavar="FORMAT",
            help="pdf, csv, junit, ocp, markdown, prometheus or zip. Default: by the suffix.",
        ),
    ] = None,
    output: Annotated[
        Path | None,
        typer.Option(
            "--output", "-o", metavar="FILE", help="A file, a folder or -. Default: this folder."
        ),
    ] = None,
    gpu: Annotated[
        str | None,
        typer.Option(metavar="N", help="One card only: index, HOST:INDEX, serial or UUID."),
    ] = None,
    redact: Annotated[
        bool, typer.Option("--redact", help="Replace serials, UUIDs, GUIDs, host names and paths.")
    ] = False,
    paper: Annotated[str, typer.Option(metavar="SIZE", help="For pdf: A4 or Letter.")] = "A4",
    part: Annotated[
        str | None,
        typer.Option(
            metavar="NAME", help="One server, drive or port only: HOST, HOST:NAME, serial or GUID."
        ),
    ] = None,
) -> None:
    """Write a run in another format, outside its sealed folder."""
    from gpuaccept.pipeline.finished.exporting import choose_format, export_run
    from gpuaccept.pipeline.finished.output import STANDARD_OUTPUT, is_standard_output

    kind = choose_format(kind, output, gpu or part)
    if output and output.is_file() and Path(run).is_file() and output.samefile(run):
        raise UsageError(f"--output {output} would replace the run that is being exported")
    with showing_steps(may_redraw=not is_standard_output(output)):
        written = export_run(_find(run, given), kind, output, gpu, redact, paper, part)
    if written != STANDARD_OUTPUT:
        say(f"Wrote {written}")


@with_settings("results")
def history(
    given: UserConfig,
    host: HostsOption = None,
    serial: SerialOption = None,
    page: Annotated[
        Path | None,
        typer.Option("--html", "--output", metavar="FILE", help="Also write an HTML index."),
    ] = None,
) -> None:
    """List the runs under --results, in subfolders and zips too, oldest first."""
    from gpuaccept.archive.search import search
    from gpuaccept.pipeline.finished.output import output_file
    from gpuaccept.report.index import Row, render_index, row

    results = _results(given)
    skipped: list[str] = []
    found = search(results, host, serial, skipped.append, with_earlier=bool(page))
    entries = [entry for entry in found if serial or not entry.is_inner]
    earlier = [entry for entry in found if not serial and entry.is_inner]
    noun = "part" if any(entry.part for entry in entries) else "card"
    filters = {"of host": host, f"with the {noun}": serial}
    selection = " ".join(f"{words} {text}" for words, text in filters.items() if text)
    if entries:
        heads = [name.replace("_", " ").upper() for name in Row._fields]
        heads = ["PART" if (head, noun) == ("GPUS", "part") else head for head in heads]
        _print_table([heads, *map(row, entries)])
    else:
        _print(" ".join(filter(None, ("No runs", selection, f"in {results}"))))
    if entries and serial:
        from gpuaccept.pipeline.finished.standing import standing_of

        for line in standing_of(results, serial):
            say(line)
    for entry in entries:
        if entry.problem:
            say(entry.problem)
    for reason in skipped:
        say(f"Skipped {reason}")
    if page:
        with output_file(page) as file:
            file.write(render_index(entries, page, selection, skipped, earlier).encode())
        say(f"Wrote {page}")


@with_settings("results")
def trend(
    given: UserConfig,
    host: HostsOption = None,
    serial: SerialOption = None,
    page: Annotated[
        Path | None,
        typer.Option("--html", metavar="FILE", help="Also write one page with charts."),
    ] = None,
) -> None:
    """Show figures and error counts over the runs under --results, the declining parts first."""
    from gpuaccept.pipeline.finished.output import STANDARD_OUTPUT, output_file
    from gpuaccept.pipeline.finished.trending import find_trends
    from gpuaccept.report.trends.page import render_trends
    from gpuaccept.report.trends.terminal import trend_tables

    results = _results(given)
    skipped: list[str] = []
    trends = find_trends(results, host, serial, skipped.append)
    filters = {"of host": host, "of the part": serial}
    selection = " ".join(f"{words} {text}" for words, text in filters.items() if text)
    if not trends:
        nothing = " ".join(filter(None, ("No figures", selection, f"in {results}")))
        (say if page == STANDARD_OUTPUT else _print)(nothing)
    elif page != STANDARD_OUTPUT:
        for heading, rows in trend_tables(trends, is_of_one=bool(serial)):
            _print(heading)
            _print_table(rows)
            _print("")
    for reason in skipped:
        say(f"Skipped {reason}")
    if page:
        with output_file(page) as file:
            file.write(render_trends(trends, selection, skipped).encode())
        say(f"Wrote {page}")


COMMANDS = (compare, baseline, verify, export, history, trend)
