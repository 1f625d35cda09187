"""Measurements on disk, one file each, so that a partial run replaces only its own rows."""

import json
import re
from pathlib import Path

FOLDER = Path(__file__).parents[1] / "build" / "bench"


def store(kind, family, name, part, order, **values):
    """Keep one ``part`` (a library, or a condition) of a table's row, and return the record."""
    record = {"family": family, "name": name, "part": part, "order": order, **values}
    path = FOLDER / kind / (re.sub(r"[^\w.=,%-]+", "_", f"{family} {name} {part}") + ".json")
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(record))
    return record


def load(kind):
    return [json.loads(path.read_text()) for path in (FOLDER / kind).glob("*.json")]
