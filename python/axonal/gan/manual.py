"""Each parameter and attribute is documented once, by the class that brings it in."""

import inspect
import re

_HEADING = re.compile(r"\n\n(\w[\w ]*)\n-+\n")


def complete_docstring(cls: type) -> None:
    """Adds the entries under its bases' Parameters and Attributes that ``cls`` does not restate."""
    if not cls.__doc__:
        return
    summary, sections = _parsed(cls.__doc__)
    for base in cls.__bases__:
        if base.__module__.startswith(__package__):
            for title, entries in _parsed(base.__doc__ or "")[1].items():
                own = sections.setdefault(title, {})
                own |= {name: entry for name, entry in entries.items() if name not in own}
    titles = sorted(sections, key=lambda title: title != "Parameters")
    parts = ("\n".join([title, "-" * len(title), *sections[title].values()]) for title in titles)
    cls.__doc__ = "\n\n".join([summary, *parts])


def _parsed(docstring: str) -> tuple[str, dict[str, dict[str, str]]]:
    """The opening text, and each section's entries by name."""
    summary, *rest = _HEADING.split(inspect.cleandoc(docstring))
    return summary, {
        title: {entry.split(" : ")[0]: entry for entry in re.split(r"\n(?=\S)", text)}
        for title, text in zip(rest[::2], rest[1::2], strict=True)
    }
