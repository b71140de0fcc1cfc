checkpoint start:
    """Survey the host, and make the run's folder. Only then are its GPUs known."""
    input:
        GRAPH.nothing,
    output:
        touch(GRAPH.started),
    log:
        GRAPH.start_log,
    localrule: True
    params:
        command=GRAPH.command("start"),
    shell:
        "{params.command:q} {log:q}"


# One job for a stage, since GPUs that work together must start together. It leaves drafts.
for stage in RUN.stages:

    rule:
        name:
            GRAPH.rule_name(stage)
        input:
            GRAPH.before(stage),
        output:
            temp(touch(GRAPH.done(stage))),
        log:
            GRAPH.path(f"logs/{stage}.stage.log"),
        localrule: True
        params:
            command=GRAPH.command(stage),
        shell:
            "{params.command:q} {log:q}"


rule evidence:
    """File one GPU's finished record of a stage, and its log."""
    input:
        GRAPH.its_stage,
    output:
        GRAPH.evidence_path("gpu{gpu}/{stage}.json"),
    log:
        GRAPH.path("logs/gpu{gpu}-{stage}.log"),
    wildcard_constraints:
        gpu=r"\d+",
        stage=GRAPH.any_stage,
    localrule: True
    threads: 0
    params:
        record=GRAPH.draft("output"),
        log=GRAPH.draft("log"),
    shell:
        "cp -- {params.record:q} {output:q} && cp -- {params.log:q} {log:q}"


rule host_evidence:
    """The same for a stage of the whole host."""
    input:
        GRAPH.its_stage,
    output:
        GRAPH.evidence_path("{stage}.json"),
    log:
        GRAPH.path("logs/{stage}.log"),
    wildcard_constraints:
        stage=GRAPH.any_stage,
    localrule: True
    threads: 0
    params:
        record=GRAPH.draft("output"),
        log=GRAPH.draft("log"),
    shell:
        "cp -- {params.record:q} {output:q} && cp -- {params.log:q} {log:q}"
