# gpuaccept: `snakemake --cores 1` measures this machine's GPUs, judges them and writes a report.
# config/stages.yaml declares the stages, and docs/configuration.md describes every setting.
import sys
from pathlib import Path

from snakemake.utils import min_version

min_version("9.27")
sys.path.insert(0, str(Path(workflow.snakefile).parent / "workflow"))

from gpuaccept.orchestration.entry import graph_of

GRAPH = graph_of(workflow, config)
RUN = GRAPH.run


include: "workflow/rules/measure.smk"
include: "workflow/rules/conclude.smk"


if RUN.plan.is_fleet and not RUN.exists:

    include: "workflow/rules/fleet.smk"


rule all:
    default_target: True
    input:
        GRAPH.results,


onstart:
    GRAPH.begin()


onsuccess:
    RUN.succeed()


onerror:
    RUN.end()
