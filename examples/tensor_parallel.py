"""Trains an MLP that is split across ranks: torchrun --nproc-per-node N tensor_parallel.py"""

import os

import torch
import torch.distributed.nn  # Or the optimizer imports it later, and it keeps the group for ever.
from torch import distributed, nn

import heddle.torch

has_gpus = torch.cuda.device_count() >= int(os.environ["LOCAL_WORLD_SIZE"])
device = torch.device("cuda", int(os.environ["LOCAL_RANK"])) if has_gpus else torch.device("cpu")
distributed.init_process_group(
    "nccl" if has_gpus else "gloo", device_id=device if has_gpus else None
)

torch.manual_seed(0)  # All ranks start from the same whole layers.
ranks = heddle.torch.ranks_of(device)
model = nn.Sequential(
    heddle.torch.ColumnParallelLinear(nn.Linear(32, 256, device=device), ranks),
    nn.GELU(),
    heddle.torch.RowParallelLinear(nn.Linear(256, 32, device=device), ranks),
)

torch.manual_seed(1 + ranks.rank)  # Each has its own tokens.
x = torch.randn(256, 32, device=device)
optimizer = torch.optim.Adam(model.parameters(), lr=1e-2)
losses = []
for _ in range(30):
    loss = nn.functional.mse_loss(model(x), x.sin()) / ranks.size
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    losses.append(loss.detach())

totals = torch.stack(losses)
distributed.all_reduce(totals)
if ranks.rank == 0:
    print(f"On {ranks.size} ranks the loss fell from {totals[0]:.3f} to {totals[-1]:.3f}")
distributed.destroy_process_group()
