rule host:
    """The single-host workflow on one node, which it has to itself."""
    input:
        RUN.marker("start"),
    output:
        # The wildcards make the job's comment, by which it is found in Slurm's queue.
        touch(f"{RUN.notes.folder.parent.as_posix()}/{{invocation}}/hosts/{{host}}"),
    log:
        f"{RUN.notes.folder.parent.as_posix()}/{{invocation}}/hosts/{{host}}.log",
    resources:
        nodes_at_once=1,
        slurm_partition=RUN.resource("slurm_partition"),
        slurm_account=RUN.resource("slurm_account"),
        slurm_extra=RUN.resource("slurm_extra"),
        gres=RUN.resource("gres"),
        runtime=RUN.resource("runtime"),
        mem_mb=0,  # all of the node's memory,
        cpus_per_task=-1,  # and all its CPUs:
        mpi=0,  # this key keeps the job out of an `srun` step, which would confine it
    params:
        command=GRAPH.command("host"),
    shell:
        "{params.command:q} {log:q}"


rule between_hosts:
    """The hosts that are left, together: a job of several nodes for each `nodes_at_once`."""
    input:
        RUN.hosts_measured,
    output:
        touch(RUN.marker("between_hosts")),
    log:
        RUN.marker("between_hosts.log"),
    localrule: True
    params:
        command=GRAPH.command("between_hosts"),
    shell:
        "{params.command:q} {log:q}"
