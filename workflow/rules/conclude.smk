rule verdict:
    """Judge the evidence, draw the report and seal the run: whoever asks for one gets all three."""
    input:
        GRAPH.measured,
        GRAPH.evidence(lambda: checkpoints.start.get()),
    output:
        verdict=report(GRAPH.path("verdict.json"), category="Verdict"),
        report=report(GRAPH.path("report.html"), category="Verdict"),
    log:
        GRAPH.path("logs/verdict.log"),
    localrule: True
    params:
        command=GRAPH.command("verdict"),
        seal=lambda wildcards, output: GRAPH.path("SHA256SUMS"),
    shell:
        # Snakemake deletes a failed job's outputs, so once the run is sealed this one cannot fail.
        "trap : INT TERM HUP; {params.command:q} {log:q} || test -e {params.seal:q}"


rule accepted:
    """Fails unless the run was accepted. It stands in for the hooks where those do not run."""
    input:
        GRAPH.verdict,
    output:
        touch(GRAPH.accepted),
    log:
        GRAPH.accepted_log,
    localrule: True
    params:
        command=GRAPH.command("accepted"),
    shell:
        "{params.command:q} {log:q}"


for target in ["judge", "report", *GRAPH.stage_targets]:

    rule:
        name:
            target
        input:
            GRAPH.results,
        localrule: True
