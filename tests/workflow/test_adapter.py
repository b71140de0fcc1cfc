"""The adapter's contract with the installed Snakemake. tests/fleet/test_slurm.py has Slurm's."""

import json
import re

from gpuaccept.model.bundle import PACKAGE, ROOT

PROBE = """
import json, logging, os
from gpuaccept.orchestration import adapter

def tell(**facts):
    print("FACTS", json.dumps(facts, default=str))

call = adapter.call()
adapter.take_no_lock()
adapter.limit_resource(workflow, "slot", 1)
tell(call=vars(call), typed=adapter.typed_config(workflow), main=adapter.is_main_process(workflow),
     nested=adapter.is_module(workflow), moves=adapter.moves_relative_paths(workflow))
adapter.quieten(workflow, lambda: True)

def inputs(wildcards):
    tell(executor=adapter.executor(workflow), hooks=adapter.runs_hooks(workflow))
    return []

rule probe:
    input: inputs
    output: touch("out")
    shell: "ls .snakemake/locks > locks"

onstart:
    scheduler = workflow.scheduler
    tell(stoppable=callable(scheduler.exit_gracefully), has_executor=bool(scheduler._executor))
"""


def facts(call, tmp_path, *words):
    (tmp_path / "Probe").write_text(PROBE)
    status, output = call("snakemake", "--snakefile", "Probe", *words)
    assert status == 0, output
    told = re.findall(r"^FACTS (.*)", output, re.MULTILINE)
    return {key: it for line in told for key, it in json.loads(line).items()}, output


def test_a_run(call, tmp_path):
    found, output = facts(call, tmp_path, "probe", "--config", "host=580.10")
    assert found == {
        "call": {
            "targets": ["probe"],
            "is_dry_run": False,
            "describes": False,
            "describes_the_past": False,
            "touches": False,
        },
        "typed": [[], ["host=580.10"]],
        "main": True,
        "nested": False,
        "moves": False,
        "executor": "local",
        "hooks": True,
        "stoppable": True,
        "has_executor": True,
    }
    assert "jobid" not in output and not (tmp_path / "locks").read_text()


def test_calls_that_run_nothing(call, tmp_path):
    found, _ = facts(call, tmp_path, "--dry-run", "--no-hooks")
    assert (found["call"]["is_dry_run"], found["executor"], found["hooks"]) == (True, None, False)
    found, _ = facts(call, tmp_path, "--summary")
    assert found["call"]["describes_the_past"] and found["executor"] is None


def test_nothing_else_reaches_into_snakemake():
    reaching = re.compile(
        r"^\s*(from|import) snakemake|\bworkflow\.(?!snakefile)[a-z_]+", re.MULTILINE
    )
    files = [*PACKAGE.rglob("*.py"), *(ROOT / "workflow/rules").glob("*.smk")]
    assert [path.name for path in files if reaching.search(path.read_text())] == ["adapter.py"]
