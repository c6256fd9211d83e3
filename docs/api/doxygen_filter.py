"""Prints a header with its plain comments turned into Doxygen's.

The first comment describes the file. One that follows code describes that code, and any other the
declaration below it. One with a blank line below it is about all that follows, and becomes a note.
"""

import re
import sys
from pathlib import Path

# Strings are matched so that a "//" within one is not taken for a comment.
TOKEN = re.compile(
    r"""
      (?P<string>"(?:\\.|[^"\\\n])*")
    | ^[ ]*(?P<above>//.*(?:\n[ ]*//.*)*|/\*(?s:.*?)\*/)
    | (?P<beside>//.*|/\*(?s:.*?)\*/)
    """,
    re.MULTILINE | re.VERBOSE,
)


def text_of(comment: str) -> str:
    """Without the comment's marks, and with what Doxygen would take for markup escaped."""
    text = re.sub(r"(?m)^ *(?://|/\*|\*(?!/)) ?| *\*/$", "", comment)
    parts = re.split(r'(`[^`]*`|"[^"\n]*")', text)
    parts[::2] = [re.sub(r"[\\@<>&#%]", r"\\\g<0>", part) for part in parts[::2]]
    parts[::2] = [re.sub(r"\b__\w+", r"`\g<0>`", part) for part in parts[::2]]
    parts[1::2] = [part if part[0] == "`" else f"`{part}`" for part in parts[1::2]]
    return "".join(parts)


def convert(match: re.Match[str]) -> str:
    comment = match["above"] or match["beside"]
    before, after = match.string[: match.start()], match.string[match.end() :]
    if not comment or "NOLINT" in comment:
        return match[0]
    text = text_of(comment)
    if not before:
        text = text.removeprefix("Public: ")
        return f"/** @file\n{text[0].upper()}{text[1:]} */"
    if match["above"]:
        is_note = after.startswith("\n\n")
        return f"/** @note @parblock {text} @endparblock */" if is_note else f"/** {text} */"
    ends_scope = before.rpartition("\n")[2].startswith(("}", "#"))
    return match[0] if ends_scope else f"/**< {text} */"


if __name__ == "__main__":
    sys.stdout.write(TOKEN.sub(convert, Path(sys.argv[1]).read_text()))
