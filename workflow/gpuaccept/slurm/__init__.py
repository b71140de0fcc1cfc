"""What a fleet needs of Slurm, beyond what Snakemake's executor does."""
