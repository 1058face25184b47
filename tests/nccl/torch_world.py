"""A PyTorch rank's surroundings, and checks that let the rank go on."""

from dataclasses import dataclass, field

import torch


@dataclass
class World:
    rank: int
    size: int
    device: torch.device
    # Raising on one rank would leave the others waiting in the scenario's next call.
    faults: list[str] = field(default_factory=list)

    def values(self, rank: int, count: int = 1000) -> torch.Tensor:
        """What `rank` contributes: small whole numbers, so that sums are exact in any type."""
        return (torch.arange(count, device=self.device) % 5 + rank + 1).float()

    def everyones(self, count: int = 1000) -> torch.Tensor:
        return torch.stack([self.values(rank, count) for rank in range(self.size)])

    def expect(self, what: str, got: torch.Tensor, wanted: torch.Tensor, slack: float = 0) -> None:
        try:
            torch.testing.assert_close(got, wanted, rtol=slack, atol=slack)
        except AssertionError as error:
            self.faults.append(f"{what}: {error}")

    def expect_equal(self, what: str, got: object, wanted: object) -> None:
        if got != wanted:
            self.faults.append(f"{what}: {got!r}, and not {wanted!r}")
