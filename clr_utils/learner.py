"""`Learner`: one network that learns task after task, predicts, saves and loads."""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from numpy.typing import ArrayLike
from torch import Tensor, nn

from clr_utils import storage
from clr_utils.data.batches import Batches, Preprocess
from clr_utils.data.task import Task, as_images
from clr_utils.errors import UserError, check_name, first_line
from clr_utils.fingerprint import fingerprint
from clr_utils.methods import method_class
from clr_utils.methods.base import State
from clr_utils.methods.resolve import resolve
from clr_utils.models.backbones import Backbone, load_backbone
from clr_utils.models.cost import count_flops, count_values, probe
from clr_utils.progress import progress_bar
from clr_utils.settings import Seed, convert
from clr_utils.training.device import choose_device
from clr_utils.training.loop import Log, Loop


class Score(NamedTuple):
    accuracy: float
    """In percent."""
    loss: float
    """Mean cross-entropy, without label smoothing."""


class Prediction(NamedTuple):
    task: str
    label: str
    probability: float


@dataclass(frozen=True)
class Learned:
    classes: tuple[str, ...]
    state: State


class Learner:
    """A continual learner. `settings` are those of the method and its backbone."""

    def __init__(
        self,
        method: str = "clr",
        backbone: str | os.PathLike[str] | None = None,
        *,
        seed: int = 0,
        device: str | torch.device | None = None,
        **settings: Any,
    ) -> None:
        kind = method_class(method)
        if not isinstance(backbone, str | os.PathLike | None):
            raise UserError("backbone is a name or a weights file. For a module, use reprogram.")
        name = os.fspath(backbone or kind.backbone)
        seed, settings = convert("seed", seed, Seed), resolve(method, name, settings)
        with _seeded(seed):
            loaded = load_backbone(name, settings, kind.pretrained)
            self._assemble(method, loaded, seed, settings, choose_device(device))

    def _assemble(
        self, method: str, backbone: Backbone, seed: int, settings: Any, device: torch.device
    ) -> None:
        kind = method_class(method)
        self.method_name, self.backbone, self.seed, self.settings = method, backbone, seed, settings
        training = kind.Settings.pick(settings)
        try:
            (features,) = probe(backbone.net, training.size).shape[1:]
        except (RuntimeError, AssertionError, ValueError) as error:
            raise UserError(
                f"{backbone.architecture} cannot turn {training.size}-pixel images into features: "
                f"{first_line(error)}."
            ) from error
        self.backbone_parameters = count_values(backbone.net.parameters())
        self.backbone_flops = count_flops(backbone.net, training.size)
        preprocess = Preprocess(backbone.mean, backbone.std, device)
        self.method = kind(backbone.net, features, preprocess, training)
        self.loop = Loop(training, device, self.backbone_flops)
        self.tasks: dict[str, Learned] = {}
        self._active: str | None = None

    def learn(self, *tasks: Task, advance: Callable[[float], object] | None = None) -> Log:
        """Learn one more task, or under `joint` all of them. A failure changes nothing.

        `advance` takes the place of the progress bar: it is told each share of the work done.
        """
        self._check_new(tasks)
        method, log, self._active = self.method, Log(), None
        shared = {} if method.isolated else {k: v.clone() for k, v in method.shared_state().items()}

        def watch() -> dict[str, float]:
            return {"accuracy": self._score(tasks[0]).accuracy} if method.settings.track else {}

        def fit(batches: Batches) -> None:
            if not batches.preprocess:
                log.seconds += time.perf_counter() - started  # computing features is training too
            self.loop.fit(method, batches, log, advance or bar.update, watch)

        # Seeding by name keeps a task's result the same wherever it comes in the sequence.
        seed = int(fingerprint(self.seed, tasks[0].name), 16)
        with progress_bar(tasks[0].name, 1, show=advance is None) as bar, _seeded(seed):
            started = time.perf_counter()
            try:
                states = method.learn(tasks, fit)
            except BaseException as error:
                if shared:
                    method.load_shared_state(shared)
                if isinstance(error, torch.OutOfMemoryError):
                    raise UserError("Out of memory. Try a lower batch_size or size.") from error
                raise
            finally:
                method.net.zero_grad()
        for task, state in zip(tasks, states, strict=True):
            self.tasks[task.name] = Learned(task.classes, state)
        return log

    def _check_new(self, tasks: tuple[Task, ...]) -> None:
        if not tasks or not all(isinstance(task, Task) for task in tasks):
            raise UserError("learn takes a Task, such as one from load_benchmark.")
        if self.method.protocol != "joint" and len(tasks) > 1:
            raise UserError(f"{self.method_name} learns one task at a time.")
        if self.method.protocol == "joint" and self.tasks:
            raise UserError("joint learns all its tasks in one call: learn(*tasks).")
        names = [*self.tasks, *(task.name for task in tasks)]
        if repeated := [task.name for task in tasks if names.count(task.name) > 1]:
            raise UserError(f"There is already a task named {repeated[0]!r}.")

    def switch(self, task: str) -> None:
        """Put the named task in the network."""
        check_name("task", task, self.tasks)
        if task != self._active:
            self.method.restore(self.tasks[task].state)
            self._active = task

    def logits(self, images: ArrayLike, task: str) -> Tensor:
        """The task's scores for uint8 images, as (images, classes) on the CPU."""
        self.switch(task)
        return self._logits(images)

    def predict(self, images: ArrayLike, task: str) -> list[Prediction]:
        """The likeliest of the task's classes for each uint8 image."""
        probabilities, labels = self.logits(images, task).softmax(1).max(1)
        classes = self.tasks[task].classes
        pairs = zip(labels.tolist(), probabilities.tolist(), strict=True)
        return [Prediction(task, classes[label], probability) for label, probability in pairs]

    def evaluate(self, task: Task) -> Score:
        """Accuracy and loss on the test split of a task that has been learned."""
        if not isinstance(task, Task):
            raise UserError("evaluate takes the Task itself, for its test split.")
        self.switch(task.name)
        if task.classes != self.tasks[task.name].classes:
            raise UserError(f"Task {task.name!r} was learned with other classes than these.")
        return self._score(task)

    def slim(self, task: str) -> nn.Module:
        """An ESPN task as an ordinary, smaller network, from normalised images to logits."""
        if not hasattr(self.method, "slim"):
            raise UserError(f"Only espn removes channels; {self.method_name} has none to cut out.")
        self.switch(task)
        return self.method.slim()

    def _logits(self, images: ArrayLike) -> Tensor:
        return self.method.apply(self.method.logits, torch.from_numpy(as_images(images))).cpu()

    def _score(self, task: Task) -> Score:
        logits, labels = self._logits(task.test.images), torch.from_numpy(task.test.labels)
        correct = int((logits.argmax(1) == labels).sum())
        return Score(100 * correct / len(labels), F.cross_entropy(logits, labels).item())

    def save(self, folder: str | os.PathLike[str], overwrite: bool = False) -> None:
        """Store the learner, backbone included. Tasks stored there are lost only on `overwrite`."""
        description = {
            "method": self.method_name,
            "revision": self.method.revision,
            "architecture": self.backbone.architecture,
            "mean": self.backbone.mean,
            "std": self.backbone.std,
            "seed": self.seed,
            "settings": self.settings,
        }
        tasks: list[tuple[dict[str, Any], storage.Tensors]] = [
            ({"name": name, "classes": list(task.classes)}, task.state)
            for name, task in self.tasks.items()
        ]
        storage.save_model(Path(folder), description, self.method.shared_state(), tasks, overwrite)

    @classmethod
    def load(
        cls, folder: str | os.PathLike[str], device: str | torch.device | None = None
    ) -> "Learner":
        """A saved learner, ready to predict or to learn more. Nothing is downloaded."""
        stored, files = storage.load_model(Path(folder))
        learner, settings, chosen = cls.__new__(cls), stored["settings"], choose_device(device)
        with _seeded(stored["seed"]):
            net = load_backbone(stored["architecture"], settings, pretrained=False).net
            backbone = Backbone(net, stored["architecture"], stored["mean"], stored["std"])
            learner._assemble(stored["method"], backbone, stored["seed"], settings, chosen)
        learner.method.load_shared_state(files[stored["shared"]])
        for task in stored["tasks"]:
            state = {name: tensor.to(chosen) for name, tensor in files[task["file"]].items()}
            learner.tasks[task["name"]] = Learned(tuple(task["classes"]), state)
        return learner


@contextmanager
def _seeded(seed: int) -> Iterator[None]:
    """Seed the CPU's generator, which makes all our random numbers, and put it back afterwards."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        yield
