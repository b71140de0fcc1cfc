"""Evidence and limits in, a verdict out. The judge is a pure function, and knows no GPU."""

from gpuaccept.judge.examining import CHECKS
from gpuaccept.judge.verdict import judge

__all__ = ["CHECKS", "judge"]
