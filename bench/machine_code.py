"""What two cubins must share to count as the same machine code."""

import hashlib
import struct

import kiln


def sections(cubin: bytes) -> dict[str, bytes]:
    (table,) = struct.unpack_from("<Q", cubin, 0x28)
    size, count, names = struct.unpack_from("<HHH", cubin, 0x3A)
    headers = [struct.unpack_from("<IIQQQQ", cubin, table + i * size) for i in range(count)]
    text = cubin[headers[names][4] :]
    return {text[h[0] : text.index(0, h[0])].decode(): cubin[h[4] : h[4] + h[5]] for h in headers}


def machine_code(cubin: bytes) -> dict[str, str]:
    """Each kernel's registers, shared bytes and a digest of its instructions."""
    found = sections(cubin)
    return {
        k.name: f"{k.registers} {k.shared_bytes} "
        + hashlib.sha1(found[".text." + k.name]).hexdigest()
        for k in kiln.Bundle.parse(cubin).images[0].kernels
    }
