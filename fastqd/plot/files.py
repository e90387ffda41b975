"""Image files. Each carries a mark, by which a later command knows that it may replace the file."""

from pathlib import Path
from typing import IO

import matplotlib
from matplotlib.figure import Figure

from fastqd.core.errors import InputError
from fastqd.core.outputs import written_whole

IMAGE_TYPES = ("png", "svg", "pdf")
MARK = "Drawn by fastqd with Matplotlib"


def is_ours(content: bytes) -> bool:
    return MARK.encode() in content


def image_type(path: Path, allowed: tuple[str, ...] = IMAGE_TYPES) -> str:
    if (kind := path.suffix.lower().removeprefix(".")) not in allowed:
        raise InputError(f"The name {path.name} must end in one of {', '.join('.' + kind for kind in allowed)}.")
    return kind


def render(figure: Figure, stream: IO[bytes], kind: str, dpi: int = 200) -> None:
    with matplotlib.rc_context({"pdf.fonttype": 42}):  # publishers refuse Type 3 fonts
        figure.savefig(stream, format=kind, dpi=dpi, metadata={"Software" if kind == "png" else "Creator": MARK})


def save(figure: Figure, path: Path) -> None:
    """Write the figure in the format that the name ends in."""
    kind = image_type(path)
    with written_whole(path, is_ours) as stream:
        render(figure, stream, kind)
