"""The back end of torch.distributed.init_process_group("roundel").

PyTorch finds it through the package's entry points. This module is then loaded with every
`import torch`, so it leaves the rest until a process group is made.
"""

from datetime import timedelta
from typing import Any

NAME = "roundel"


def _create(store: Any, rank: int, size: int, timeout: timedelta) -> Any:
    from roundel.torch._process_group import ProcessGroup

    return ProcessGroup(store, rank, size, timeout)


def register() -> None:
    """Needed by hand only if the package is not installed, or PyTorch's autoload is turned off."""
    import torch.distributed as dist

    if dist.is_available():
        dist.Backend.register_backend(NAME, _create, devices=["cpu", "cuda"])
