"""Trains a small model on Heddle's kernels."""

import torch
from torch import nn

import heddle.torch

torch.manual_seed(0)
device = "cuda" if torch.cuda.is_available() else "cpu"
model = nn.Sequential(nn.Linear(32, 128), nn.GELU(), nn.Linear(128, 32)).to(device)

report = heddle.torch.accelerate(model)
print(report)

x = torch.randn(256, 32, device=device)
optimizer = torch.optim.Adam(model.parameters(), lr=0.01)
for _ in range(100):
    with torch.autocast(device, torch.bfloat16):
        loss = nn.functional.mse_loss(model(x), x.flip(1))
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
print(f"The loss fell from 1 to {loss.item():.3f}:", "it learns" if loss < 0.05 else "too slowly")
