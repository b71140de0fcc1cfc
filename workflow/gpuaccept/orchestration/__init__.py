"""What the Snakefile calls. Only adapter.py knows Snakemake's internals."""
