"""A run's life, from its plan to its seal. It knows neither Snakemake nor Slurm."""
