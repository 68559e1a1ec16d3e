"""Run the gallery's code, and save the figure of each example under the name that follows it."""

import io
import re
from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt
from PIL import Image

DOCS = Path(__file__).resolve().parents[1]
EXAMPLE = re.compile(
    r"^```python\n(.*?)^```\n(?:\n!\[[^\]]*\]\((\S+)\))?", re.MULTILINE | re.DOTALL
)
DPI, COLOURS = 90, 64

if __name__ == "__main__":
    plt.switch_backend("agg")
    namespace: dict[str, Any] = {}
    for code, picture in EXAMPLE.findall((DOCS / "gallery.md").read_text(encoding="utf-8")):
        exec(code, namespace)
        if picture:
            plt.savefig(image := io.BytesIO(), dpi=DPI)
            small = Image.open(image).convert("RGB").quantize(COLOURS, Image.Quantize.MAXCOVERAGE)
            small.save(DOCS / picture, optimize=True)
            plt.close("all")
