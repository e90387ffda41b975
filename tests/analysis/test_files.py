"""Outputs are written whole, and only over fastqd's own."""

from pathlib import Path

import pytest

import fastqd
from fastqd.core.outputs import written_whole


def write(path, content, fail=False):
    with written_whole(Path(path), lambda old: old.startswith(b"ours")) as stream:
        stream.write(content)
        if fail:
            raise KeyboardInterrupt


def test_a_failed_write_leaves_the_old_file_and_nothing_else():
    write("new/a", b"ours 1")
    with pytest.raises(KeyboardInterrupt):
        write("new/a", b"ours 2", fail=True)
    assert {path.name: path.read_bytes() for path in Path("new").iterdir()} == {"a": b"ours 1"}
    write("new/a", b"ours 3")
    assert Path("new/a").read_bytes() == b"ours 3"


def test_only_our_own_writable_file_is_replaced():
    Path("theirs").write_text("notes")
    Path("folder").mkdir()
    write("locked", b"ours")
    Path("locked").chmod(0o444)
    for name, message in (("theirs", "not marked"), ("folder", "not marked"), ("locked", "read-only")):
        with pytest.raises(fastqd.InputError, match=message):
            write(name, b"ours again")
    assert (Path("theirs").read_text(), Path("locked").read_text()) == ("notes", "ours")
