"""Optimizers whose learning rate is a tensor, so that a captured step can follow a schedule."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor, nn

from clr_utils.training.device import choose_precision
from clr_utils.training.settings import Training


class Muon(torch.optim.Optimizer):
    """Momentum, orthogonalised (Jordan et al., 2024), for convolutions.

    PyTorch's own Muon takes only matrices. Here a weight is read as one row for each filter.
    """

    def __init__(
        self, params: Sequence[Tensor], lr: Tensor, momentum: float = 0.6, decay: float = 0.1
    ) -> None:
        super().__init__(params, {"lr": lr, "momentum": momentum, "decay": decay})

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        for group in self.param_groups:
            for weight in group["params"]:
                if not self.state[weight]:
                    self.state[weight]["velocity"] = torch.zeros_like(weight)
                velocity = self.state[weight]["velocity"].mul_(group["momentum"]).add_(weight.grad)
                ahead = weight.grad.add(velocity, alpha=group["momentum"]).permute(0, 2, 3, 1)
                update = orthogonalise(ahead.flatten(1)).view(ahead.shape).permute(0, 3, 1, 2)
                weight.mul_(1 - group["lr"] * group["decay"]).addcmul_(update, -group["lr"])


def orthogonalise(matrix: Tensor, iterations: int = 3) -> Tensor:
    """Push a matrix's singular values towards one, by a quintic Newton–Schulz iteration."""
    tall = matrix.shape[0] > matrix.shape[1]
    x = (matrix.T if tall else matrix) / (matrix.norm() + 1e-7)
    fast = choose_precision("auto", x.device)
    x = x.to(fast if fast == torch.bfloat16 else torch.float32)
    for _ in range(iterations):
        gram = x @ x.T
        x = torch.addmm(x, torch.addmm(gram, gram, gram, beta=-4.775, alpha=2.0315), x, beta=3.4445)
    return (x.T if tall else x).to(matrix.dtype).contiguous()


class Optimizers:
    """One or two optimizers over a phase's parameters, driven by one schedule."""

    def __init__(self, parameters: Sequence[nn.Parameter], settings: Training) -> None:
        self.parameters = parameters
        device = parameters[0].device
        peaks = [settings.lr, settings.muon_lr]
        self._peaks, self._rates = torch.tensor(peaks, device=device), torch.zeros(2, device=device)
        lr, muon_lr = self._rates.unbind()
        self.each: list[torch.optim.Optimizer] = []
        if settings.optimizer == "muon":
            if convolutions := [p for p in parameters if p.ndim == 4]:
                self.each.append(Muon(convolutions, muon_lr))
            parameters = [p for p in parameters if p.ndim != 4]
        options: dict[str, Any] = {"weight_decay": settings.weight_decay, "fused": True}
        if settings.optimizer == "sgd":
            self.each.append(torch.optim.SGD(parameters, lr, settings.momentum, **options))
            # Fused SGD leaves its buffers unset if loss scaling skips the first step.
            for parameter in parameters if settings.momentum else ():
                self.each[0].state[parameter]["momentum_buffer"] = torch.zeros_like(parameter)
        else:
            options |= {"betas": (settings.momentum, 0.999), "capturable": device.type == "cuda"}
            self.each.append(torch.optim.AdamW(parameters, lr, **options))

    def set_rate(self, share: Tensor) -> None:
        torch.mul(self._peaks, share, out=self._rates)

    def state_of(self, parameter: Tensor) -> dict[str, Tensor]:
        groups = ((each, each.param_groups[0]["params"]) for each in self.each)
        owner = next(each for each, held in groups if any(p is parameter for p in held))
        return owner.state[parameter]

    def inherit(self, earlier: "Optimizers", cut: Callable[[int, Tensor], Tensor]) -> None:
        """Take over the state of `earlier`, whose parameters were larger forms of these."""
        for index, (old, new) in enumerate(zip(earlier.parameters, self.parameters, strict=True)):
            for key, value in earlier.state_of(old).items():
                kept = torch.empty_like(new).copy_(cut(index, value)) if value.ndim else value
                self.state_of(new)[key] = kept
