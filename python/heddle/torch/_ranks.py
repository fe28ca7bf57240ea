"""Heddle's transfers, on a process group."""

import contextlib
import weakref
from datetime import timedelta
from typing import Any

import torch
from torch import distributed
from torch.types import Device

import heddle
from heddle import _core

Messages = list[tuple[int, Any]]


def ranks_of(
    device: Device,
    group: "distributed.ProcessGroup | None" = None,
    *,
    reserved_sms: int | None = None,
) -> heddle.Ranks:
    """For a group of NCCL on a GPU, or of Gloo on the CPU. By default that is the whole world."""
    like = torch.empty(0, device=device)
    members = distributed.group.WORLD if group is None else group
    rank, size = distributed.get_rank(members), distributed.get_world_size(members)
    if rank < 0:
        raise ValueError("this process is not in the group")
    wanted = "nccl" if like.is_cuda else "gloo"
    if f"{like.device.type}:{wanted}" not in (backends := distributed.get_backend_config(members)):
        raise ValueError(f"group has the back ends {backends}, but {like.device} needs {wanted}")
    peers = distributed.get_process_group_ranks(members)
    # Or destroying the group would leave its threads running while the interpreter ends.
    find_group = weakref.ref(members)

    def exchange(sends: Messages, receives: Messages, stream: int, deadline: float) -> None:
        if (alive := find_group()) is None:
            raise RuntimeError("the process group has been destroyed")
        on_stream: Any = contextlib.nullcontext()
        if like.is_cuda:
            on_stream = torch.cuda.stream(torch.cuda.ExternalStream(stream, like.device))
        with on_stream:
            transfers = [
                distributed.P2POp(verb, torch.from_dlpack(array), peers[peer], alive)
                for verb, messages in ((distributed.irecv, receives), (distributed.isend, sends))
                for peer, array in messages
            ]
            for work in distributed.batch_isend_irecv(transfers):
                # With NCCL only the stream waits, unless there is a timeout.
                work.wait() if like.is_cuda else work.wait(timedelta(seconds=max(deadline, 1e-3)))

    return heddle.Ranks(_core._device_of(like, "device"), rank, size, exchange, reserved_sms)
