"""From the bytes of files to evidence."""

import re
from collections.abc import Mapping
from itertools import islice

from gpuaccept.logs.assembling import assemble
from gpuaccept.logs.block import Block
from gpuaccept.logs.cleaning import Text, as_text, clean
from gpuaccept.logs.splitting import read_blocks
from gpuaccept.logs.tools import TOOLS
from gpuaccept.logs.tools.kernel import quiet_excerpt
from gpuaccept.model.errors import UsageError
from gpuaccept.model.evidence import Evidence

SUPPORTED = ", ".join(tool.name for tool in TOOLS)
MAX_BLOCKS = 250_000
_PACKED = (b"PK\x03\x04", b"\x1f\x8b", b"%PDF", b"\x89PNG", b"\xff\xd8\xff", b"\xd0\xcf\x11\xe0")
_ENCODED_MAIL = re.compile(rb"\nContent-Transfer-Encoding: base64", re.IGNORECASE)


class NothingRead(UsageError):
    """`file` is as `read_logs` was given it, so that a caller can name it as the user did."""

    def __init__(self, file: str, reason: str) -> None:
        super().__init__(f"{file}: {reason}")
        self.file, self.reason = file, reason


def read_logs(files: Mapping[str, bytes], host: str | None = None) -> list[Evidence]:
    """The evidence in these files, which are of one machine unless they name several."""
    blocks: list[Block] = []
    texts: list[Text] = []
    unknown: dict[str, str] = {}
    for file, data in files.items():
        own = list(clean(file, _text(file, data)))
        every = (block for text in own for block in read_blocks(text))
        found = list(islice(every, MAX_BLOCKS - len(blocks) + 1))
        found = found or [block for text in own for block in quiet_excerpt(text)]
        if len(blocks) + len(found) > MAX_BLOCKS:
            raise NothingRead(file, f"more than the limit of {MAX_BLOCKS:,} runs of tools in all")
        if not any(block.holds_something for block in found):
            unknown[file] = _why_nothing(found, empty=not any(text.flat for text in own))
        blocks += found
        texts += own
    if unknown and len(unknown) == len(files):
        file, reason = next(iter(unknown.items()))
        others = ", and nothing was read in any other file" * (len(files) > 1)
        raise NothingRead(file, f"{reason}{others}. Supported: {SUPPORTED}")
    return assemble(blocks, texts, host, unknown)


def _text(file: str, data: bytes) -> str:
    """A file that is not text could hide any result, so it is never passed over."""
    if data.startswith(_PACKED):
        raise NothingRead(file, "this is an archive, a document or a picture: give its text")
    if _ENCODED_MAIL.search(data):
        raise NothingRead(file, "this mail has an encoded part: give its text and attachments")
    try:
        return as_text(data, file)
    except UsageError as error:
        raise NothingRead(file, str(error).removeprefix(f"{file}: ")) from None


def _why_nothing(blocks: list[Block], empty: bool) -> str:
    if not blocks:
        return "it is empty" if empty else "no tool's output was recognised"
    block = next((each for each in blocks if each.said), blocks[0])
    detail = f" ({block.said[0].message})" if block.said else ""
    return f"line {block.line(0)} is from {block.tool.name}, but nothing could be read{detail}"
