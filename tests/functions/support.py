"""Users' files, written as they would write them."""

import shutil
import subprocess
import textwrap
from pathlib import Path

import pytest

from tests.support import ELITES

BOX = {"bounds": (-5, 5), "measures": [(-5, 5)] * 2}
COMPILED = "@fastqd.problem(bounds=(-5, 5), measures=[(-5, 5)] * 2)"
PLAIN = "@fastqd.problem(bounds=(-5, 5), measures=[(-5, 5)] * 2, compile=False)"
OWN = f"{ELITES} --problem p.py:f --workers 1 -o a.h5"


def write(source, name="p.py"):
    """PLAIN and COMPILED in the source stand for the decorators."""
    Path(name).parent.mkdir(exist_ok=True)
    body = textwrap.dedent(source).replace("PLAIN", PLAIN).replace("COMPILED", COMPILED)
    Path(name).write_text(f"import fastqd\nimport numpy as np\n{body}", encoding="utf-8")
    return f"{name}:f"


def edit(old, new, name="p.py"):
    text = Path(name).read_text()
    assert old in text
    Path(name).write_text(text.replace(old, new))


def build_library(source, name="library.so"):
    if not shutil.which("cc"):
        pytest.skip("needs a C compiler")
    subprocess.run(["cc", "-shared", "-fPIC", "-xc", "-", "-o", name], input=source, text=True, check=True)
