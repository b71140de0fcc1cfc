"""A site's stage as a site might write it: a second of bf16 products, and the rate as JSON."""

import json
import time

import torch

SIZE, REPEATS = 8192, 600

a, b = (torch.randn(SIZE, SIZE, device="cuda", dtype=torch.bfloat16) for _ in range(2))
(a @ b).sum().item()
start = time.perf_counter()
for _ in range(REPEATS):
    a @ b
torch.cuda.synchronize()
rate = 2 * SIZE**3 * REPEATS / (time.perf_counter() - start) / 1e12
print(json.dumps({"tflops": rate, "gpus": torch.cuda.device_count()}))
