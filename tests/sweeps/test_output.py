import errno
import io
import os
from pathlib import Path
from unittest.mock import Mock

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fastqd.core.errors import WriteError
from fastqd.store import output

PLACES = st.integers(0, 300)
STEPS = st.one_of(st.tuples(PLACES, st.binary(min_size=1, max_size=50)), st.tuples(PLACES, st.integers(1, 50)))


@given(st.lists(STEPS, max_size=40))
def test_an_output_reads_and_ends_like_a_plain_file(steps):
    plain = io.BytesIO()
    with output.replacing(Path("new"), Path("new.tmp")) as file:
        for place, step in steps:
            assert file.seek(place) == plain.seek(place)
            action = "write" if isinstance(step, bytes) else "read"
            assert getattr(file, action)(step) == getattr(plain, action)(step)
            assert file.tell() == plain.tell()
    assert Path("new").read_bytes() == plain.getvalue()


def replace(name, content):
    with output.replacing(Path(name), Path(f"{name}.tmp")) as file:
        file.write(content)


def test_a_failed_sync_leaves_the_old_file(monkeypatch):
    monkeypatch.setattr(os, "fsync", Mock(side_effect=OSError(errno.EIO, "Input/output error")))
    Path("kept").write_text("old")
    with pytest.raises(WriteError, match="Input/output error"):
        replace("kept", b"new")
    assert {path.name: path.read_text() for path in Path().iterdir()} == {"kept": "old"}


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="it needs a device that is always full")
def test_a_failed_write_is_hidden_from_the_writer_until_it_checks():
    with output.Output(Path("a.h5"), Path("/dev/full")) as file:
        assert file.write(b"runs") == 4
        file.truncate(10)
        with pytest.raises(WriteError, match=r"a\.h5: No space left"):
            file.check()


def test_a_rename_waits_for_a_reader_as_on_windows(monkeypatch):
    refusals, rename = [PermissionError(errno.EACCES, "Access is denied")] * 3, Path.replace

    def refusing(path, target):
        if refusals:
            raise refusals.pop()
        rename(path, target)

    monkeypatch.setattr(Path, "replace", refusing)
    monkeypatch.setattr(output, "_RENAME_PAUSE_SECONDS", 0)
    replace("kept", b"first")
    refusals += [PermissionError(errno.EACCES, "Access is denied")] * 1000
    with pytest.raises(WriteError, match="Access is denied"):
        replace("kept", b"second")
    assert Path("kept").read_text() == "first"
