"""16 processes share one small cache while workers and writers are killed and entries damaged.

Every answer must equal an uncached compile, or be an error that names the killed worker.
"""

import collections
import contextlib
import multiprocessing
import os
import random
import signal
import sys
import tempfile
import time
import warnings
from multiprocessing.process import BaseProcess
from pathlib import Path

import workload

import kiln

PROCESSES, REQUESTS, PATIENCE = 16, 5000, 120
SOURCES = [
    ("#include <cuda_fp16.h>\n" if i % 3 == 0 else "") + workload.BARE.replace("@", str(i))
    for i in range(60)
]


def serve(folder: Path, rank: int, expected: list[bytes], cap: str) -> None:
    """Appends a line for each answer, so that its successor goes on where it was killed."""
    warnings.simplefilter("ignore")
    compiler = kiln.Compiler(
        arch="sm_90", cache_dir=folder / "cache", cache_size=cap, memory_cache_size=0
    )
    log = folder / f"{rank}.log"
    with log.open("a", buffering=1) as answers:
        for _ in range(len(log.read_text().splitlines()), -(-REQUESTS // PROCESSES)):
            i = random.randrange(len(SOURCES))
            try:
                # A new name is a miss, so compiles and precompiled preambles stay in play.
                name = f"{random.random()}.cu" if random.random() < 0.1 else "kernel.cu"
                artifact = compiler.compile(kiln.Source(SOURCES[i], name))
                answer: str = artifact.cache if artifact.image == expected[i] else "WRONG"
            except kiln.Error as error:
                was_killed = "worker was killed by signal 9" in str(error)
                answer = "worker killed" if was_killed else f"WRONG {error!r}"
            print(answer, file=answers)


def do_harm(folder: Path, ranks: list[BaseProcess]) -> str:
    harm = random.choice(["worker", "writer", *["damage"] * 8])
    victim = random.choice([rank for rank in ranks if rank.is_alive()]).pid or 0
    if harm == "writer":
        os.kill(victim, signal.SIGKILL)
    elif harm == "worker":
        os.kill(
            int(Path(f"/proc/{victim}/task/{victim}/children").read_text().split()[0]),
            signal.SIGKILL,
        )
    else:
        # The kind comes first, or the few precompiled files would be lost among the entries.
        kinds = collections.defaultdict(list)
        for path in folder.glob("cache/v1/*/*"):
            kinds[path.parent.name + (".pch" if path.suffix == ".pch" else "")].append(path)
        kind = random.choice(list(kinds))
        harm = f"damage to {kind}"
        with random.choice(kinds[kind]).open("r+b") as file:
            file.seek(random.randrange(file.seek(0, os.SEEK_END) + 1))
            file.truncate() if random.random() < 0.5 else file.write(random.randbytes(8))
    return harm


def stress(folder: Path, cap: str) -> bool:
    plain = kiln.Compiler(arch="sm_90", cache=False, precompile_preamble=False)
    expected = [artifact.image for artifact in plain.compile_many(SOURCES)]

    def start(rank: int) -> BaseProcess:
        process = multiprocessing.get_context("spawn").Process(
            target=serve, args=(folder, rank, expected, cap), daemon=True
        )
        process.start()
        return process

    def answers() -> list[str]:
        return [line for log in folder.glob("*.log") for line in log.read_text().splitlines()]

    ranks = [start(rank) for rank in range(PROCESSES)]
    harms: collections.Counter[str] = collections.Counter()
    began = progressed = time.monotonic()
    seen = 0
    while any(rank.exitcode != 0 for rank in ranks):
        time.sleep(0.02)
        if (count := len(answers())) >= seen + 5:
            seen, progressed = count, time.monotonic()
            with contextlib.suppress(OSError, IndexError):  # The victim was gone already.
                harms[do_harm(folder, ranks)] += 1
        ranks = [start(i) if r.exitcode == -signal.SIGKILL else r for i, r in enumerate(ranks)]
        if time.monotonic() > progressed + PATIENCE or any(
            r.exitcode not in (None, 0, -signal.SIGKILL) for r in ranks
        ):
            print("a process hangs or has crashed:", [rank.exitcode for rank in ranks])
            return False
    tally = collections.Counter(answers())
    size = sum(path.stat().st_size for path in folder.glob("cache/v1/*/*"))
    print(
        f"cap {cap}: {time.monotonic() - began:.0f} s, {dict(tally)}, "
        f"after {dict(harms)}; {size} bytes left"
    )
    return not any(answer.startswith("WRONG") for answer in tally)


if __name__ == "__main__":
    # The first holds half of the entries. The second is the least that takes precompiled preambles.
    for cache_size in ("160 KiB", "128 MiB"):
        with tempfile.TemporaryDirectory() as scratch:
            if not stress(Path(scratch), cache_size):
                sys.exit(1)
