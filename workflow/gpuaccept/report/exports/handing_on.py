"""A page that leaves its run's folder. It may have been drawn by any earlier version."""

import re
from html import escape

_UNSTAMPED = re.compile(r'<p class="note seal">.*?</p>\n', re.DOTALL)
_SIGN_OFF = '<p class="choices">'
_TO_A_FILE = re.compile(r'<a href="(?!#)[^"]*"')


def stamped(page: str, seal: str) -> str:
    """With the digest of the run's seal above the signatures, or else at its end."""
    line = f'<p class="note seal">Digest of the run\'s seal: <code>{escape(seal)}</code></p>\n'
    page = _UNSTAMPED.sub("", page)
    return page.replace(_SIGN_OFF, line + _SIGN_OFF, 1) if _SIGN_OFF in page else page + line


def unlinked(page: str) -> str:
    """Without the links to other files, which stay behind."""
    return _TO_A_FILE.sub("<a", page)
