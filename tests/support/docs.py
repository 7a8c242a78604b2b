"""The manual, taken apart."""

import re
import shlex
from pathlib import Path

PROJECT = Path(__file__).parents[2]
PAGES = [PROJECT / "README.md", PROJECT / "CHANGELOG.md", *sorted(PROJECT.glob("docs/*.md"))]


def blocks(language):
    pattern = re.compile(f"^```{language}\n(.*?)^```", re.M | re.S)
    return [block for page in PAGES for block in pattern.findall(page.read_text())]


def commands(program):
    """The arguments of each different command line, in the order of the pages."""
    lines = (line.removeprefix("sudo ") for block in blocks("sh") for line in block.splitlines())
    found = dict.fromkeys(tuple(shlex.split(line, comments=True)) for line in lines)
    return [list(words[1:]) for words in found if words[:1] == (program,)]


def require_known(command, words):
    while hasattr(command, "commands") and words and not words[0].startswith("-"):
        command, words = command.commands[words[0]], words[1:]
    known = {name for option in command.params for name in (*option.opts, *option.secondary_opts)}
    assert {word for word in words if word.startswith("--")} <= {*known, "--help"}, words
