"""What two outputs of nvcc must share to count as the same."""

import hashlib
import re
import struct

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


def _attributes_with_names(found: dict[str, bytes]) -> bytes:
    """`.nv.info`, with the symbol that each attribute is about in place of its number.

    With threads, ptxas puts the symbols of its own helper functions in other places of the table.
    """
    attributes, offset, result = found[".nv.info"], 0, b""
    while offset < len(attributes):
        form, _, size = struct.unpack_from("<BBH", attributes, offset)
        has_data = form == 4
        result += attributes[offset : offset + 4]
        data = attributes[offset + 4 : offset + 4 + size * has_data]
        offset += 4 + len(data)
        start = 24 * int.from_bytes(data[:4], "little")
        if len(data) == 8 and (symbol := found[".symtab"][start : start + 24]):
            name = found[".strtab"][int.from_bytes(symbol[:4], "little") :].split(b"\0", 1)[0]
            data = _without_temporary_names(name) + symbol[4:] + data[4:]
        result += data
    return result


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
    contents = sections(output)
    for name, content in contents.items():
        if name == ".nv.info":
            found[name] = hashlib.sha1(_attributes_with_names(contents)).hexdigest()
        elif name in (".nv_fatbin", "__nv_relfatbin"):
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
