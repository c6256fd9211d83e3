"""Prints the registers of each kernel that torch.compile loads. `install` installs Kiln's hook."""

import json
import sys
import time

import torch
from torch._inductor.async_compile import AsyncCompile
from torch._inductor.runtime.triton_heuristics import CachingAutotuner

if __name__ == "__main__":
    if sys.argv[1] == "install":
        import kiln

        kiln.integrations.triton.install()
    tuners, run = [], CachingAutotuner.run
    CachingAutotuner.run = lambda self, *a, **k: (tuners.append(self), run(self, *a, **k))[1]
    # In a real model the pool of compile processes is up before the first kernel.
    AsyncCompile.warm_pool()
    AsyncCompile.wakeup()
    deadline = time.monotonic() + 60
    while not AsyncCompile.use_process_pool() and time.monotonic() < deadline:
        time.sleep(0.1)

    def model(x):
        return torch.nn.functional.layer_norm(x.sin(), x.shape[1:]).softmax(-1) + x.erf()

    x = torch.randn(64, 4096, device="cuda")
    torch.testing.assert_close(torch.compile(model)(x), model(x))
    print(json.dumps([launcher.n_regs for tuner in tuners for launcher in tuner.launchers]))
