"""SSH signatures, through `ssh-keygen -Y` (OpenSSH 8.2 or later)."""

import os
import re
import subprocess
import tempfile
from pathlib import Path

from gpuaccept.archive.files import write_atomic
from gpuaccept.model.documents import decode, read_bytes
from gpuaccept.model.errors import UsageError

NAMESPACE = "gpuaccept"
_PATIENCE_S = 60


class NoKeygenError(UsageError):
    """ssh-keygen could not be asked, which says nothing about a signature."""


def _keygen(*arguments: str | Path, data: bytes = b"") -> subprocess.CompletedProcess[bytes]:
    """Runs without a terminal, so that a locked key fails at once instead of asking."""
    try:
        return subprocess.run(
            ["ssh-keygen", "-Y", *arguments],
            input=data,
            capture_output=True,
            timeout=_PATIENCE_S,
            start_new_session=True,
            env=os.environ | {"SSH_ASKPASS_REQUIRE": "never"},
        )
    except OSError:
        raise NoKeygenError("signatures need ssh-keygen: install OpenSSH 8.2 or later") from None
    except subprocess.TimeoutExpired:
        raise NoKeygenError(f"ssh-keygen gave no answer in {_PATIENCE_S} s") from None


def sign(data: bytes, key: Path) -> bytes:
    done = _keygen("sign", "-n", NAMESPACE, "-f", key, data=data)
    if done.returncode or not done.stdout:
        said = done.stderr.decode(errors="replace").strip().rpartition("\n")[2].rstrip(".")
        raise UsageError(
            f"sign_key: cannot sign with {key}: {said}. Give a private key that only you can "
            "read; if it has a passphrase, load it with ssh-add and give its .pub file."
        )
    return done.stdout


def signing_key(data: bytes, signature: Path) -> str | None:
    """The type and fingerprint of the key that signed `data`; None if the signature is not its."""
    done = _keygen("check-novalidate", "-n", NAMESPACE, "-s", signature, data=data)
    named = re.search(r"with (\S+ key \S+)", done.stdout.decode(errors="replace"))
    return named[1] if named and not done.returncode else None


def try_key(key: Path) -> str:
    """Sign a few bytes that are no seal, and return the key's type and fingerprint."""
    with tempfile.TemporaryDirectory() as scratch:
        trial = Path(scratch, "trial.sig")
        write_atomic(trial, sign(b"trial", key))
        fingerprint = signing_key(b"trial", trial)
    if not fingerprint:
        raise UsageError(f"sign_key: ssh-keygen cannot check its own signature by {key}")
    return fingerprint


def read_signers(path: Path) -> str:
    """An allowed-signers file, as UTF-8 text whichever editor saved it."""
    text = decode(read_bytes(path), path)
    if not re.search(r"(?m)^\s*[^#\s].*\s(ssh|ecdsa|sk)-\S+\s+AAAA", text):
        raise UsageError(
            f"{path}: lists no signer. Each line is a name, then a public key: "
            "ops@example.org ssh-ed25519 AAAA..."
        )
    return text + "\n"


def allowed_signer(data: bytes, signature: Path, signers: str) -> str | None:
    """Who, in the text of an allowed-signers file, signed `data`."""
    with tempfile.TemporaryDirectory() as scratch:
        listed = Path(scratch, "allowed_signers")
        write_atomic(listed, signers)
        files = ("-f", listed, "-s", signature)
        for name in _keygen("find-principals", *files).stdout.decode(errors="replace").splitlines():
            if not _keygen("verify", "-n", NAMESPACE, "-I", name, *files, data=data).returncode:
                return name
    return None
