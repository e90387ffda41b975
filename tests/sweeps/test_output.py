import errno
import io
import os
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fastqd.core.errors import WriteError
from fastqd.store import output

PLACES = st.integers(0, 300)
STEPS = st.one_of(st.tuples(PLACES, st.binary(min_size=1, max_size=50)), st.tuples(PLACES, st.integers(1, 50)))


@given(st.lists(STEPS, max_size=40))
def test_writing_behind_reads_and_ends_like_a_plain_file(steps):
    plain = io.BytesIO()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(output, "BEHIND_BYTES", 60)
        with output.replacing(Path("new"), Path("new.tmp")) as file:
            for place, step in steps:
                assert file.seek(place) == plain.seek(place)
                action = "write" if isinstance(step, bytes) else "read"
                assert getattr(file, action)(step) == getattr(plain, action)(step)
                assert file.tell() == plain.tell()
                assert file.seek(0, os.SEEK_END) == plain.seek(0, os.SEEK_END)
    assert Path("new").read_bytes() == plain.getvalue()


@pytest.mark.parametrize("failing", range(4))
def test_any_failed_sync_leaves_the_old_file(failing, monkeypatch):
    calls = iter(range(10))

    def fsync(_):
        if next(calls) == failing:
            raise OSError(errno.EIO, "Input/output error")

    def write():
        with output.replacing(Path("kept"), Path("kept.tmp")) as file:
            for _ in range(3):
                file.write(bytes(output.BEHIND_BYTES + 1))

    Path("kept").write_text("old")
    monkeypatch.setattr(os, "fsync", fsync)
    with pytest.raises(WriteError, match="Input/output error"):
        write()
    assert Path("kept").read_text() == "old"
    assert not Path("kept.tmp").exists()
