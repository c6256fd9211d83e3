"""What two outputs of nvcc must share to count as the same."""

import hashlib
import re

from machine_code import sections

import kiln

# Temporary files' names and ptxas's command line are in these.
_VARYING = re.compile(r"\.(rela?\.)?(debug_|nv_debug|nv\.merc|note\.nv\.tkinfo|symtab|shstrtab)")


def _without_temporary_names(text: bytes) -> bytes:
    return re.sub(rb"(/[\w./-]*/)?tmpxft_[\w.-]*", b"TEMPORARY", text)


def comparable_log(text: str) -> str:
    text = _without_temporary_names(text.encode()).decode()
    return re.sub(r"Compile time = [\d.]+ ms", "Compile time", text)


def comparable_output(output: bytes) -> dict[str, object]:
    """Each section of a cubin or an object, and each image of a fatbin, as a digest."""
    if output.startswith(b"\x50\xed\x55\xba"):
        try:
            images = kiln.Bundle.parse(output).images
        except kiln.Error:  # A bundle holds no relocatable code.
            return {"has a fatbin": True}
        return {f"{i}": comparable_output(bytes(each.image)) for i, each in enumerate(images)}
    if not output.startswith(b"\x7fELF"):
        return {"text": hashlib.sha1(_without_temporary_names(output)).hexdigest()}
    found: dict[str, object] = {}
    for name, content in sections(output).items():
        if name in (".nv_fatbin", "__nv_relfatbin"):
            found[name] = comparable_output(content)
        elif name == ".strtab":
            names = _without_temporary_names(content).split(b"\0")
            found[name] = hashlib.sha1(b" ".join(sorted(set(names)))).hexdigest()
        elif not _VARYING.match(name) and not re.match(r"\.t?bss|\.nv\.(shared|global$)|$", name):
            found[_without_temporary_names(name.encode()).decode()] = hashlib.sha1(
                content
            ).hexdigest()
    return found
