"""Times a program plain and under `kiln exec --warm`, each time from empty caches.

    warming.py COMMAND...

The command runs once to be recorded, once plain, and three times beside the warming of that
recording. The last line that it prints is shown with each time, for its checksum.
"""

import os
import subprocess
import sys
import tempfile
import time

# Kiln's own cache, the driver's, and those of CuPy, torch's jiterator and Triton.
CACHE_VARIABLES = (
    "XDG_CACHE_HOME",
    "CUDA_CACHE_PATH",
    "CUPY_CACHE_DIR",
    "PYTORCH_KERNEL_CACHE_PATH",
    "TRITON_CACHE_DIR",
)


def time_cold(label: str, command: list[str]) -> None:
    with tempfile.TemporaryDirectory() as empty:
        variables = os.environ | dict.fromkeys(CACHE_VARIABLES, empty) | {"KILN_CONFIG": os.devnull}
        start = time.perf_counter()
        output = subprocess.check_output(command, env=variables, text=True)
        seconds = time.perf_counter() - start
    print(f"{label}: {seconds:.2f} s; {output.splitlines()[-1]}", flush=True)


def main() -> None:
    command, kiln_exec = sys.argv[1:], ["kiln", "exec"]
    with tempfile.TemporaryDirectory() as folder:
        recording = f"{folder}/recording"
        time_cold("recorded", [*kiln_exec, "--set", f"record_file={recording}", "--", *command])
        time_cold("plain", command)
        for _ in range(3):
            time_cold("warmed", [*kiln_exec, "--warm", recording, "--", *command])


if __name__ == "__main__":
    main()
