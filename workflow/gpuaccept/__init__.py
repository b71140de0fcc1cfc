"""Acceptance tests for NVIDIA GPU machines."""

from gpuaccept import aliases

aliases.install()

__version__ = "0.2.0"
