"""`cache_url` against real servers on the loopback interface: nginx, and SeaweedFS for S3."""

import json
import os
import shutil
import signal
import socket
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest
from caches import compile_file, kernel, kiln, write

pytestmark = pytest.mark.slow
SECRET = "a-secret-that-no-log-may-hold"


def free_port():
    """SeaweedFS also takes the port that is 10,000 higher."""
    for port in range(20000 + os.getpid() % 1000 * 8 + free_port.taken, 30000):
        free_port.taken += 1
        with suppress(OSError), socket.socket() as low, socket.socket() as high:
            low.bind(("127.0.0.1", port))
            high.bind(("127.0.0.1", port + 10000))
            return port
    raise OSError("there is no free port")


free_port.taken = 0


class Server:
    def __init__(self, kind, folder):
        if not shutil.which("nginx" if kind != "s3" else "weed"):
            pytest.skip("its server is not installed")
        folder.mkdir()
        self.kind, self.folder, self.port, self.variables = (
            kind,
            folder,
            free_port(),
            {"no_proxy": "127.0.0.1"},
        )
        self.command = self.configure_s3() if kind == "s3" else self.configure_nginx()
        self.start()

    def configure_nginx(self):
        tls = ""
        if self.kind == "https":
            pem = self.variables["SSL_CERT_FILE"] = self.variables["AWS_CA_BUNDLE"] = (
                f"{self.folder}/self.pem"
            )
            make = "openssl req -x509 -nodes -newkey rsa:2048 -subj /CN=test"
            make += " -addext subjectAltName=IP:127.0.0.1"
            subprocess.run(
                [*make.split(), "-keyout", f"{pem}.key", "-out", pem],
                check=True,
                capture_output=True,
            )
            tls = f"ssl; ssl_certificate {pem}; ssl_certificate_key {pem}.key"
        write(self.folder / "users", f"kiln:{{PLAIN}}{SECRET}\n")
        kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
        write(
            self.folder / "nginx.conf",
            f"""daemon off; master_process off; pid nginx.pid; error_log stderr; events {{}}
            http {{ access_log off; {"".join(f"{kind}_temp_path temp; " for kind in kinds)}
              server {{ listen 127.0.0.1:{self.port} {tls}; root data; client_max_body_size 0;
                auth_basic kiln; auth_basic_user_file users;
                dav_methods PUT; create_full_put_path on;
                set $state $request_method; if (-f {self.folder}/full) {{ set $state full$state; }}
                if ($state = fullPUT) {{ return 507; }} }} }}""",
        )
        self.url = f"{self.kind}://kiln:{SECRET}@127.0.0.1:{self.port}/cache"
        return ["nginx", "-e", "stderr", "-p", self.folder, "-c", self.folder / "nginx.conf"]

    def configure_s3(self):
        def identity(name, actions):
            return {
                "name": name,
                "actions": actions,
                "credentials": [{"accessKey": name, "secretKey": SECRET}],
            }

        identities = [identity("writer", ["Admin", "Read", "Write"]), identity("reader", ["Read"])]
        write(self.folder / "s3.json", json.dumps({"identities": identities}))
        self.url = "s3://bucket/cache"
        self.variables |= {
            "AWS_ENDPOINT_URL_S3": f"http://127.0.0.1:{self.port}",
            "AWS_ACCESS_KEY_ID": "writer",
            "AWS_SECRET_ACCESS_KEY": SECRET,
        }
        ports = [f"-{part}.port={free_port()}" for part in ("master", "volume", "filer")]
        return [
            *(
                "weed",
                "server",
                "-ip=127.0.0.1",
                "-ip.bind=127.0.0.1",
                f"-dir={self.folder}",
                *ports,
            ),
            *("-master.volumeSizeLimitMB=16", "-volume.max=64", "-master.telemetry=false"),
            *(
                "-s3",
                f"-s3.port={self.port}",
                "-s3.port.iceberg=0",
                f"-s3.config={self.folder}/s3.json",
            ),
        ]

    def start(self):
        self.process = subprocess.Popen(self.command, cwd=self.folder, stderr=subprocess.DEVNULL)
        for _ in range(300):
            if self.kind == "s3":
                self.put_with_curl("bucket", "")
            # SeaweedFS takes one object, and then stalls while it makes its volumes.
            if all(self.put_with_curl(f"bucket/ready/{n}", "ready") for n in range(4)):
                return
            assert self.process.poll() is None
            time.sleep(0.2)
        raise TimeoutError("the server does not start")

    def put_with_curl(self, path, text):
        signed = [
            "--aws-sigv4",
            "aws:amz:us-east-1:s3",
            "-H",
            "x-amz-content-sha256: UNSIGNED-PAYLOAD",
        ]
        login = (
            [*signed, "-u", f"writer:{SECRET}"] if self.kind == "s3" else ["-u", f"kiln:{SECRET}"]
        )
        url = f"{self.kind.replace('s3', 'http')}://127.0.0.1:{self.port}/{path}"
        command = [
            "curl",
            "-skf",
            "-m",
            "5",
            "--noproxy",
            "*",
            "-X",
            "PUT",
            "-H",
            "Content-Type: text/plain",
            "-d",
            text,
            *login,
            url,
        ]
        return subprocess.run(command, capture_output=True).returncode == 0

    def refuse_writes(self):
        (self.folder / "full").touch()
        self.variables["AWS_ACCESS_KEY_ID"] = "reader"

    def kill(self):
        self.process.kill()
        self.process.wait()


@pytest.fixture(params=["http", "https", "s3"])
def server(request, tmp_path):
    started = Server(request.param, tmp_path / "server")
    yield started
    started.kill()


def test_a_store_shares_results_and_its_troubles_cost_one_warning(server, tmp_path, log):
    def on_a_new_machine(value):
        """Compiles a kernel with no local cache, and checks the result."""
        folder = tmp_path / f"machine-{os.urandom(4).hex()}"
        write(folder / "k.cu", kernel(value))
        settings = [f"cache_url={server.url}", f"cache_dir={folder}/cache"]
        cache, said = compile_file("k.cu", *settings, folder=folder, **server.variables)
        assert f", {value};" in (folder / "k.cu.out").read_text() and SECRET not in said
        return cache, said.count("warning:")

    assert [on_a_new_machine(100), on_a_new_machine(100)] == [("miss", 0), ("hit", 0)]
    assert (
        "ok      cache_url"
        in kiln("doctor", settings=[f"cache_url={server.url}"], **server.variables).stdout
    )

    write(tmp_path / "k.cu", kernel(101))
    compile_file("k.cu", folder=tmp_path)
    pushed = kiln("cache", "push", settings=[f"cache_url={server.url}"], **server.variables)
    assert "pushed 1 entries" in pushed.stderr and on_a_new_machine(101) == ("hit", 0)

    (entry,) = (tmp_path / "kiln_cache_dir/v1/entries").iterdir()
    assert server.put_with_curl(f"{'bucket/' * (server.kind == 's3')}cache/{entry.name}", "damaged")
    assert [on_a_new_machine(101), on_a_new_machine(101)] == [("miss", 1), ("hit", 0)]

    server.process.send_signal(signal.SIGSTOP)
    assert on_a_new_machine(100) == ("miss", 1)
    server.process.send_signal(signal.SIGCONT)

    with ThreadPoolExecutor(16) as pool:
        results = pool.map(on_a_new_machine, [200 + n % 4 for n in range(32)])
        next(results)
        server.kill()
        assert all(warnings <= 1 for _, warnings in results)
    assert on_a_new_machine(100) == ("miss", 1)

    server.start()
    assert on_a_new_machine(300) == ("miss", 0)
    server.refuse_writes()
    assert [on_a_new_machine(300), on_a_new_machine(301)] == [("hit", 0), ("miss", 1)]
    assert SECRET not in log.path.read_text()
