"""What two outputs of nvcc must share to count as the same."""

import hashlib
import re

from machine_code import sections

import kiln

# Temporary files' names and ptxas's command line are in these.
_VARYING = re.compile(r"\.(rela?\.)?(debug_|nv_debug|nv\.merc|note\.nv\.tkinfo|symtab|shstrtab)")
# A source with no external definition gets names that hold nvcc's process number.
_NAME_WITH_PROCESS = re.compile(rb"\d+_(INTERNAL|GLOBAL__N_)_\w+?_cu_[0-9a-f]{8}_\d+")


def _without_temporary_names(text: bytes) -> bytes:
    text = _NAME_WITH_PROCESS.sub(b"LOCAL", text)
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
    names_process = _NAME_WITH_PROCESS.search(output)
    for name, content in sections(output).items():
        if name in (".nv_fatbin", "__nv_relfatbin"):
            found[name] = comparable_output(content)
        elif name == ".strtab" or (names_process and name.startswith(".rodata.str")):
            names = _without_temporary_names(content).split(b"\0")
            found[name] = hashlib.sha1(b" ".join(sorted(set(names)))).hexdigest()
        elif names_process and name.startswith(".rela.text"):
            continue  # A longer number moves the strings that these point at.
        elif not _VARYING.match(name) and not re.match(r"\.t?bss|\.nv\.(shared|global$)|$", name):
            stable_name = _without_temporary_names(name.encode()).decode()
            found[stable_name] = hashlib.sha1(content).hexdigest()
    return found
