"""The settings that every method shares."""

import math
from dataclasses import dataclass
from typing import Annotated, ClassVar, Literal

from clr_utils.settings import Between, Checked, Fraction, Strength


@dataclass(frozen=True)
class Training(Checked):
    """How one task is trained."""

    training_only: ClassVar[tuple[str, ...]] = ()
    """Which of a subclass's own settings have no bearing on how a learned task predicts."""

    size: Annotated[int, Between(16, 1024)] = 128
    """The side, in pixels, that images are resized to."""
    grow: Annotated[float, Between(0.25, 1)] = 1.0
    """Start at this share of `size` and reach it in three equal stages."""
    epochs: Annotated[float, Between(0.01, 10_000)] = 3.0
    """Passes over a task's training images. Fractions are allowed."""
    min_steps: Annotated[int, Between(0, 10**6)] = 0
    """Train a small task for more epochs, to reach this many steps. Giving `epochs` resets it."""
    few_images: Annotated[int, Between(0, 10**9)] = 0
    """Under CLR and `bn-only`, a smaller task starts from a fitted head, and is trained gently."""
    balance: Fraction = 0.0
    """Draw rare classes more often: 0 leaves their shares alone, and 1 makes all equal."""
    batch_size: Annotated[int, Between(2, 65_536)] = 32
    """Images in a step."""
    optimizer: Literal["adam", "sgd", "muon"] = "adam"
    """`muon` trains the convolutions with Muon and the rest with Adam."""
    lr: Strength = 3e-3
    """The peak learning rate."""
    muon_lr: Strength = 0.1
    """The peak learning rate of the convolutions, under `muon`."""
    momentum: Annotated[float, Between(0, 0.999)] = 0.9
    """The momentum of SGD, or Adam's first beta."""
    weight_decay: Strength = 0.0
    """The weight decay of SGD, or Adam's decoupled one."""
    schedule: Literal["cosine", "step"] = "cosine"
    """How the rate falls: on a cosine to zero, or tenfold after each third of the way."""
    warmup: Annotated[float, Between(0, 0.5)] = 0.1
    """The share of the steps over which the rate rises from zero."""
    label_smoothing: Fraction = 0.1
    """The share of each label spread evenly over all classes."""
    flip: bool = False
    """Mirror each image on every other pass."""
    shift: Annotated[float, Between(0, 0.5)] = 0.0
    """Move each image by up to this share of its side."""
    pretrained: bool = True
    """False to start from random weights, whatever the backbone."""
    route: bool = False
    """Keep statistics of each task's frozen features, for predicting without its name."""
    route_size: Annotated[int, Between(16, 1024)] = 128
    """The image size of those features, whatever size a task is learned at."""
    track: bool = False
    """Record test accuracy after each epoch. It is only recorded; training never sees it."""
    precision: Literal["auto", "float32", "bfloat16", "float16"] = "auto"
    """That of training; `auto` is the fastest. Only `clr-ridge`, on a CPU, predicts in it too."""
    engine: Literal["auto", "eager", "graph", "compile"] = "auto"
    """How a step runs. `auto` takes the device's fast paths, and `eager` is plain PyTorch."""

    def rate(self, progress: float) -> float:
        """The share of the peak learning rate to use, `progress` of the way through a task."""
        if progress < self.warmup:
            return progress / self.warmup
        start = self.decay_starts()
        if progress < start:
            return 1.0
        decayed = (progress - start) / (1 - start)
        if self.schedule == "step":
            return 0.1 ** math.floor(3 * decayed)
        return (1 + math.cos(math.pi * decayed)) / 2

    def decay_starts(self) -> float:
        return self.warmup
