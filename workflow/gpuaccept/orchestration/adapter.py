"""All that gpuaccept uses of Snakemake beyond its Snakefile language.

tests/workflow/test_adapter.py holds it to the installed version, which pyproject.toml bounds.
"""

import inspect
import logging
import sys
from argparse import Namespace
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

from gpuaccept.model.errors import UsageError

_DESCRIBING_THE_PAST = ("summary", "detailed_summary", "report", "reporter", "list_changes")
_DESCRIBING = ("dag", "rulegraph", "filegraph", "d3dag", "lint", "list_rules", "list_target_rules")
_SLURM_LOGS = Path(".snakemake/slurm_logs/rule_host")


class Workflow(Protocol):
    """A Snakefile's `workflow`."""

    is_main_process: bool
    modifier: Any
    config_settings: Any
    dag_settings: Any
    output_settings: Any
    overwrite_configfiles: list[Path]
    execution_settings: Any
    executor_plugin: Any
    scheduler: Any
    dryrun: bool

    def register_resource(self, name: str, value: int) -> None: ...


@dataclass(frozen=True)
class Call:
    """What Snakemake was asked for. Through its API, that is taken to be a run of `all`."""

    targets: Sequence[str] = ()
    is_dry_run: bool = False
    describes: bool = False  # as --dag does; then nothing is run or removed
    describes_the_past: bool = False  # as --summary does
    touches: bool = False


def _arguments() -> Namespace | None:
    """The parsed command line and profile, which a Snakefile is not given while it is read."""
    frame = inspect.currentframe()
    while frame and frame.f_code.co_name != "args_to_api":
        frame = frame.f_back
    return frame.f_locals["args"] if frame else None


def call() -> Call:
    if (arguments := _arguments()) is None:
        return Call()
    given = {name for name, value in vars(arguments).items() if value}
    past = not given.isdisjoint(_DESCRIBING_THE_PAST) and "report_after_run" not in given
    describes = past or not given.isdisjoint(_DESCRIBING)
    targets = list(map(str, arguments.targets or ()))
    return Call(targets, arguments.dryrun, describes, past, arguments.touch)


def take_no_lock() -> None:
    """Making its folder claims a run's name, so Snakemake's lock would only outlive a kill."""
    if arguments := _arguments():
        arguments.nolock = True


def is_main_process(workflow: Workflow) -> bool:
    """False in a job that reads the Snakefile again."""
    return workflow.is_main_process


def is_module(workflow: Workflow) -> bool:
    return not workflow.modifier.is_main_snakefile()


def moves_relative_paths(workflow: Workflow) -> bool:
    """As a module's `prefix:` does."""
    return bool(workflow.modifier.path_modifier.prefix)


def typed_config(workflow: Workflow) -> tuple[list[Path], list[str]] | None:
    """The config files and KEY=VALUE words as typed, if the config came from nowhere else."""
    words = list(workflow.config_settings.config_args)
    keys = {word.partition("=")[0] for word in words}
    if is_module(workflow) or set(workflow.config_settings.config) != keys:
        return None
    flags = [argument.partition("=")[0] for argument in sys.argv[1:]]
    for spellings in (("--config", "-C"), ("--configfile", "--configfiles")):
        if sum(map(flags.count, spellings)) > 1:  # it would drop an order without a word
            flag = spellings[0]
            raise UsageError(f"Snakemake ignores all but the last {flag}: put everything after one")
    return list(workflow.overwrite_configfiles), words


def quieten(workflow: Workflow, is_running: Callable[[], bool]) -> None:
    """Keep Snakemake's account of its jobs out of the terminal. Its log file still has it all."""
    logging.raiseExceptions = False  # or a full disk prints a traceback for each line of that file
    output = workflow.output_settings
    if output.dryrun or output.verbose or output.printshellcmds:
        return
    executing = False

    def wanted(record: logging.LogRecord) -> bool:
        nonlocal executing
        executing = executing or str(getattr(record, "event", "")) == "workflow_started"
        serious = record.levelno >= logging.WARNING and not is_running()
        crashed = "Traceback (most recent call last)" in str(record.msg)  # then no hook runs
        return serious or crashed or not executing

    for handler in logging.getLogger("snakemake.logging").handlers:
        if handler.name == "DefaultStreamHandler":
            handler.addFilter(wanted)


def ageless(paths: list[str]) -> list[str]:
    """`ancient`, which a Snakefile cannot put on what a function returns."""
    from snakemake.io import ancient

    return list(map(ancient, paths))


def limit_resource(workflow: Workflow, name: str, most: int) -> None:
    workflow.register_resource(name, most)


# These answer only once Snakemake is working out its jobs.


def runs_hooks(workflow: Workflow) -> bool:
    return not (workflow.execution_settings and workflow.execution_settings.no_hooks)


def ignore_changed_rules(workflow: Workflow) -> None:
    """Take no output for stale because its rule or its list of inputs has changed."""
    workflow.dag_settings.rerun_triggers = frozenset()


def executor(workflow: Workflow) -> str | None:
    """The name of what runs the jobs; None if none will run."""
    return (
        workflow.executor_plugin.name if workflow.executor_plugin and not workflow.dryrun else None
    )


def reach_hook_if(workflow: Workflow, can_explain: Callable[[], bool]) -> None:
    """When its own bookkeeping fails, Snakemake exits without calling `onerror`."""
    schedule = workflow.scheduler.schedule

    def guarded() -> bool:
        try:
            return bool(schedule())
        except Exception:
            if can_explain():
                return False
            raise

    workflow.scheduler.schedule = guarded


def start_no_more_jobs(workflow: Workflow) -> None:
    workflow.scheduler.exit_gracefully()


def keep_asking_slurm(workflow: Workflow) -> None:
    """Left alone, the executor slows down until it asks for news every three minutes."""
    workflow.scheduler._executor.next_seconds_between_status_checks = 2


def slurm_comment(invocation: str) -> str:
    """How the comments of the rule `host`'s jobs begin. The host's name follows."""
    return f"rule_host_wildcards_{invocation}_"


def slurm_logs(invocation: str, host: str) -> list[Path]:
    return sorted(_SLURM_LOGS.glob(f"{invocation}_{host}/*.log"))


def run_snakemake(arguments: list[str]) -> None:
    """In this process. It ends with SystemExit."""
    from snakemake.cli import main

    def is_worth_saying(record: logging.LogRecord) -> bool:
        return not str(record.msg).startswith("Assuming unrestricted shared filesystem")

    logging.getLogger("snakemake.logging").addFilter(is_worth_saying)
    main(arguments)
