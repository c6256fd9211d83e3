import multiprocessing
import random
import shutil
import socket
import subprocess

import pytest
import workload

import kiln


@pytest.fixture
def redis_url(tmp_path):
    if not shutil.which("redis-server"):
        pytest.skip("redis-server is not installed")
    with socket.create_server(("127.0.0.1", 0)) as holder:
        port = str(holder.getsockname()[1])
    command = ["redis-server", "--port", port, "--bind", "127.0.0.1", "--save", ""]
    with subprocess.Popen(command, stdout=subprocess.PIPE, cwd=tmp_path, text=True) as server:
        assert any("Ready to accept" in line for line in server.stdout)
        yield f"redis://127.0.0.1:{port}"
        server.kill()


def rank(url, disk):
    sources = [workload.BARE.replace("@", str(i)) for i in random.sample(range(50), 50)]
    compiler = kiln.Compiler(arch="sm_90", cache_url=url, cache_dir=disk, cache_timeout=20)
    return [artifact.cache for artifact in compiler.compile_many(sources)].count("miss")


def test_eight_ranks_compile_fifty_kernels_fifty_times(redis_url, tmp_path):
    with multiprocessing.get_context("fork").Pool(8) as pool:
        misses = pool.starmap(rank, [(redis_url, tmp_path / str(i)) for i in range(8)], chunksize=1)
    assert sum(misses) == 50
