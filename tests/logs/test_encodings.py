"""Bytes become the text that was written, or a refusal that says what to do."""

from email.message import EmailMessage

import pytest

from gpuaccept.model.documents import decode, read_yaml
from gpuaccept.model.errors import UsageError
from logs import printing
from logs.printing import NAME, Imported

TABLE = printing.smi_table([NAME] * 2)
ENCODINGS = ["utf-8", "utf-8-sig", "cp1252", "utf-16", "utf-16-le", "utf-16-be"]


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_text_is_decoded_however_it_was_saved(encoding):
    german = "Größe: 80 GB, \u201eGruß\u201c\n"
    for text in (TABLE, "serial\n1320000000001\n", german, "by: José Müller\n", ""):
        assert decode(text.replace("\n", "\r\n").encode(encoding)) == text


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
@pytest.mark.parametrize(
    "text",
    ["Иван", "Иван\n", "by: Иван\n", "7\n", "测试\n", "太郎,serial,测试\n", "50%\b\b\b ok\n"],
)
def test_utf_16_with_no_mark_is_read_rightly_or_refused(text, encoding):
    try:
        assert decode(text.encode(encoding)) == text
    except UsageError as error:
        assert str(error).endswith("Save it as UTF-8")


@pytest.mark.parametrize(
    "data",
    [
        "by: José\n".encode() + b"# caf\xe9\n",
        "by: 山田\n".encode() + b"# \xff\n",
        "by: A\r\n".encode("utf-16") + b"# appended\r\n",
        "by: A\r\n".encode("utf-16") + b"# appended\n",
        "by: Иван\n".encode("cp1251"),
        "by: 山田太郎\n".encode("gbk"),
    ],
)
def test_what_would_be_misread_is_refused_by_name(tmp_path, data):
    (tmp_path / "order.yaml").write_bytes(data)
    with pytest.raises(UsageError, match=r"order\.yaml: .*encoding.*Save it as UTF-8"):
        read_yaml(tmp_path / "order.yaml")


@pytest.mark.parametrize("encoding", ENCODINGS[:4])
def test_a_terminal_s_codes_do_not_make_a_log_binary(encoding):
    lines = (f"\x1b[01;31m\x1b[K{line}\x1b[m\n" for line in printing.topo().splitlines())
    log = "".join(lines) + "50%\b\b\b" * 90 + "\n"
    assert len(Imported(log.encode(encoding)).devices) == 2


def test_a_log_that_a_crash_left_with_zeros_or_half_a_character_is_read():
    log = (TABLE * 9 + printing.xid(79)).encode()
    for data in (log + bytes(200) + b"boot\n", log + "µs µ".encode()[:-1]):
        assert ("health.xid", "fail", 1) in Imported(data).troubles()


@pytest.mark.parametrize(
    "codes",
    ["\x1b]0;root@n1: ~\a", "\x1b(B\x1b[m", "\x1b[m\x0f", "\x1b[A\x1b[C", "|\b/\b", "\a"],
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_a_recorded_session_is_text(codes, encoding):
    log = TABLE + f"{codes}\u250f\u2508\n" * 200 + printing.xid(79)
    assert ("health.xid", "fail", 1) in Imported(log.encode(encoding)).troubles()


def test_a_stray_byte_hides_no_failure():
    assert Imported(TABLE, b"\xffFAIL\n").troubles() == {("import.unread_text", "warn")}


def test_a_mail_s_attachment_is_not_passed_over():
    mail = EmailMessage()
    mail.set_content("The logs are attached.")
    mail.add_attachment(printing.xid(79).encode(), "text", "plain", filename="dmesg.txt")
    with pytest.raises(UsageError, match="log2: this mail has an encoded part"):
        Imported(TABLE, mail.as_bytes())
