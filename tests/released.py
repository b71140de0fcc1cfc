"""Where the runs that earlier releases sealed are kept. archive/test_format1.py describes them."""

from pathlib import Path

FORMAT_1 = Path(__file__).parent / "archive" / "format1"
