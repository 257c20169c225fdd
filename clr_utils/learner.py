"""`Learner`: one network that learns task after task, predicts, saves and loads."""

import dataclasses
import os
import time
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from clr_utils._util.errors import UserError, check_name
from clr_utils._util.fingerprint import fingerprint
from clr_utils._util.progress import progress_bar, tell
from clr_utils.config import BEST, Config
from clr_utils.data.decode import decode_all
from clr_utils.data.readers.own import default_name, load_scored, unlabelled
from clr_utils.data.task import Split, Task
from clr_utils.dispatch import Dispatcher
from clr_utils.methods.espn import ESPN
from clr_utils.methods.slots import State, copied
from clr_utils.models.backbones import Backbone, load_backbone
from clr_utils.models.cost import count_flops, count_values
from clr_utils.report_page import check_page, write_page
from clr_utils.results import Prediction, Report, Score, left_out_note
from clr_utils.router import descriptions, size_for, statistics_of
from clr_utils.scoring import Answers, Rescorer, answer, likeliest, score
from clr_utils.settings import Count, Seed, convert
from clr_utils.sharing import config_for, export_network, export_task, fitting_task
from clr_utils.store.learned import Learned, encode
from clr_utils.store.manifest import MANIFEST
from clr_utils.store.model_folder import Model, load_model, save_model
from clr_utils.training.batches import Batches, Preprocess
from clr_utils.training.device import choose_device
from clr_utils.training.fast.attention import unfused_attention
from clr_utils.training.fast.memory import reusing_memory
from clr_utils.training.loop import Log, Loop, Phase
from clr_utils.training.settings import Training
from clr_utils.training.step import Loss

Device = str | torch.device | None
Place = str | os.PathLike[str]


class Learner:
    """A continual learner, on the best device at hand unless one is named.

    The method is `clr-ridge`, or `clr` if only a backbone is named. `settings` are those of the
    method and its backbone. `tasks` holds what has been learned, by name.
    """

    _given: dict[str, Any] | None = None
    """The settings that were given, if no method was: a task file may then still choose one."""

    def __init__(
        self,
        method: str | None = None,
        backbone: Place | None = None,
        *,
        seed: int = 0,
        device: Device = None,
        **settings: Any,
    ) -> None:
        if not isinstance(backbone, str | os.PathLike | None):
            raise UserError("backbone is a name or a weights file. For a module, use reprogram.")
        choices = settings | {"backbone": backbone and os.fspath(backbone), "seed": seed}
        self._build(Config.for_own_data(method, choices), device)
        self._given = settings if method is None and self.config.method == BEST else None

    @classmethod
    def of(cls, config: Config, device: Device = None, stored: Model | None = None) -> "Learner":
        """A learner with exactly this config: new, or holding a stored model."""
        learner = cls.__new__(cls)
        learner._build(config, device, stored)
        return learner

    def _build(self, config: Config, device: Device, stored: Model | None = None) -> None:
        self.config, self.device, size = config, choose_device(device), config.training.size
        with _seeded(config.seed):
            pretrained = config.pretrained and not stored
            backbone = load_backbone(config.backbone, config.settings, pretrained)
            if stored:
                scaling = (stored.description[key] for key in ("mean", "std"))
                backbone = Backbone(backbone.net, config.backbone, *scaling)
            self.backbone, features = backbone, backbone.features_at(size)
            self.backbone_parameters = count_values(backbone.net.parameters())
            self.backbone_flops = count_flops(backbone.net, size)
            preprocess = Preprocess(backbone.mean, backbone.std, self.device)
            self.method = config.kind(backbone.net, features, preprocess, config.training)
        self.tasks: dict[str, Learned] = dict(stored.tasks) if stored else {}
        self.unloaded = {entry["name"]: entry for entry in stored.others} if stored else {}
        """The stored tasks that `load` was not asked for."""
        self._active: str | None = None
        if stored:
            self.method.load_shared_state(stored.shared)

    @property
    def settings(self) -> dict[str, Any]:
        return self.config.settings

    @cached_property
    def loop(self) -> Loop:
        return Loop(self.config.training, self.device, self.backbone_flops)

    # Learning.

    def learn(
        self,
        *tasks: Task,
        replace: bool = False,
        size: int | None = None,
        epochs: float | None = None,
        seed: int | None = None,
        flip: bool | None = None,
        advance: Callable[[float], object] | None = None,
    ) -> Log:
        """Learn one more task, or under `joint` all of them. A failure changes nothing.

        A name that is taken is refused, unless `replace` is true. `size`, `epochs`, `seed` and
        `flip` hold for this task alone. `advance` takes the place of the progress bar: it is told
        each share of the work done. The `Log` that it returns has the loss of each epoch.
        """
        self._check_new(tasks, replace)
        settings = self._settings_with(size, epochs, flip)
        tasks = tuple(task.at(settings.size) for task in tasks)
        decode_all(*(split for task in tasks for split in (task.train, task.test)))
        # Seeding by name keeps a task's result the same wherever it comes in the sequence.
        seed = self.config.seed if seed is None else convert("seed", seed, Seed)
        with (
            progress_bar(tasks[0].name, 1, show=advance is None) as bar,
            _seeded(int(fingerprint(seed, tasks[0].name), 16)),
            reusing_memory(self.device),
            unfused_attention(self.method.net, self.device, self.loop.precision),
            self._undone_on_failure(),
        ):
            self.method.settings = settings
            states, log = self._train(tasks, advance or bar.update)
            statistics = statistics_of(self.method, tasks[0], self.config)
            seen = [torch.from_numpy(task.train.digests()).unique() for task in tasks]
        for task, state, digests in zip(tasks, states, seen, strict=True):
            kept = statistics, digests, task.train.white
            self.tasks[task.name] = Learned(task.classes, state, settings.size, *kept)
        return log

    def _train(
        self, tasks: tuple[Task, ...], advance: Callable[[float], object]
    ) -> tuple[list[State], Log]:
        method, log, started = self.method, Log(), time.perf_counter()

        def watch() -> dict[str, float]:
            tracked = {"accuracy": score(method, tasks[0].test)[0]} if method.settings.track else {}
            return method.report() | tracked

        def fit(
            batches: Batches,
            phases: Iterable[Phase] | None = None,
            loss: Loss | None = None,
            share: float = 1.0,
        ) -> None:
            if method.cached and not log.images:
                log.seconds += time.perf_counter() - started  # computing features is training too
            log.history.clear()  # a method that fits several times reports the last
            phases, loss = phases or method.phases(), loss or method.loss
            self.loop.fit(method, batches, phases, loss, log, lambda x: advance(x * share), watch)

        states = method.learn(tasks, fit)
        if not log.history:
            advance(1)
        return states, log

    @contextmanager
    def _undone_on_failure(self) -> Iterator[None]:
        # A first task may train the base that later ones leave alone.
        safe = self.method.isolated and (self.tasks or self.unloaded)
        shared = {} if safe else copied(self.method.shared_state())
        self._changed()
        try:
            yield
        except BaseException as error:
            if shared:
                self.method.load_shared_state(shared)
            if isinstance(error, torch.OutOfMemoryError):
                raise UserError("Out of memory. Try a lower batch_size or size.") from error
            raise
        finally:
            self.method.net.zero_grad()

    def _settings_with(self, size: int | None, epochs: float | None, flip: bool | None) -> Training:
        changes: dict[str, Any] = {} if epochs is None else {"epochs": epochs, "min_steps": 0}
        changes |= {k: v for k, v in {"size": size, "flip": flip}.items() if v is not None}
        usual, method = self.config.training, self.method
        settings = dataclasses.replace(usual, **changes)
        if settings.size != usual.size and not (
            method.standalone and self.backbone.features_at(settings.size) == method.features
        ):
            raise UserError(f"All the tasks of this model must have size {usual.size}.")
        return settings

    def _check_new(self, tasks: tuple[Task, ...], replace: bool) -> None:
        if not tasks or not all(isinstance(task, Task) for task in tasks):
            raise UserError("learn takes a Task, such as one from load_task or load_benchmark.")
        if self.method.protocol != "joint" and len(tasks) > 1:
            raise UserError(f"{self.config.method} learns one task at a time.")
        if self.method.protocol == "joint" and (self.tasks or self.unloaded):
            raise UserError("joint learns all its tasks in one call: learn(*tasks).")
        names = [task.name for task in tasks]
        for name in names:
            if names.count(name) > 1:
                raise UserError(f"There is already a task named {name!r}.")
            self._check_free(name, replace)

    def _check_free(self, name: str, replace: bool) -> None:
        if name not in self.tasks | self.unloaded:
            return
        if not replace:
            raise UserError(
                f"There is already a task named {name!r}. Rename this one, or ask to replace it."
            )
        if not self.method.isolated:
            raise UserError(
                f"{self.config.method} mixes its tasks, so none can be taken out again."
            )

    def remove(self, task: str) -> None:
        """Forget a task, and its statistics. Weights that it claimed in a shared network stay."""
        check_name("task", task, self.tasks | self.unloaded)
        self._check_free(task, replace=True)
        self.tasks.pop(task, None)
        self.unloaded.pop(task, None)
        self._changed()

    def _changed(self) -> None:
        self._active = None
        vars(self).pop("dispatcher", None)

    # Predicting.

    def switch(self, task: str) -> None:
        """Put the named task in the network."""
        check_name("task", task, self.tasks)
        if task != self._active:
            learned, method = self.tasks[task], self.method
            method.settings = dataclasses.replace(method.settings, size=learned.size)
            method.restore({name: tensor.to(self.device) for name, tensor in learned.state.items()})
            self._active = task

    def logits(self, images: Any, task: str) -> Tensor:
        """The task's scores for files, Pillow images or a uint8 stack: (images, classes)."""
        split = unlabelled(images)
        self.switch(task)
        learned = self.tasks[task]
        if not len(split):
            return torch.zeros(0, len(learned.classes))
        pixels = torch.from_numpy(split.at(learned.size, learned.white).images)
        return self.method.apply(self.method.logits, pixels).cpu()

    def predict(self, images: Any, task: str | None = None) -> list[Prediction]:
        """Each image's likeliest class. Without `task`, each image's task is worked out first."""
        return [ranked[0] for ranked in self.top_k(images, 1, task)]

    def top_k(self, images: Any, k: int, task: str | None = None) -> list[list[Prediction]]:
        """As `predict`, with each image's `k` likeliest classes in order, or all if it has fewer.

        An image's classes all belong to one task.
        """
        split, k = unlabelled(images), convert("k", k, Count)
        if task is not None:
            return self._ranked(self.logits(split, task), task, k)
        self._active = None
        found: dict[int, list[Prediction]] = {}
        for name, rows, unfamiliar, logits in self.dispatcher.send(split, self.logits):
            each = zip(
                rows.tolist(), unfamiliar.tolist(), self._ranked(logits, name, k), strict=True
            )
            found |= {row: [p.marked(mark) for p in ranked] for row, mark, ranked in each}
        return [found[row] for row in range(len(split))]

    def _ranked(self, logits: Tensor, task: str, k: int) -> list[list[Prediction]]:
        classes = self.tasks[task].classes
        return [[Prediction(task, classes[c], p) for c, p in row] for row in likeliest(logits, k)]

    @cached_property
    def dispatcher(self) -> Dispatcher:
        return Dispatcher(self.config, self.method, self.tasks)

    def frozen_features(self, split: Split) -> Tensor:
        """What routing goes by."""
        self._active = None
        return self.method.for_routing(descriptions(self.method, split, size_for(self.config)))

    def slim(self, task: str) -> nn.Module:
        """An ESPN task as an ordinary, smaller network, from normalised images to logits."""
        if not isinstance(self.method, ESPN):
            raise UserError(
                f"Only espn removes channels; {self.config.method} has none to cut out."
            )
        self.switch(task)
        return self.method.network()

    # Scoring.

    def evaluate(self, data: Any, task: str | None = None) -> Score:
        """Accuracy and loss on a Task's test split, or on anything that `load_task` reads.

        Images that the task was trained on are left out.
        """
        answers = self.answers(data, task)
        if note := left_out_note(answers.left_out):
            tell(note)
        return answers.score()

    def report(self, data: Any, task: str | None = None, page: Place | None = None) -> Report:
        """As `evaluate`, class by class, with the score's interval and the commonest confusions.

        `page` names an HTML file to write, with the confusion matrix and the most confident
        mistakes as pictures. It replaces an earlier report, and no other file.
        """
        path = None if page is None else check_page(page)
        answers = self.answers(data, task)
        if path:
            write_page(path, answers)
        return answers.report()

    def score(self, task: Task, rescorer: Rescorer | None = None) -> Score:
        """On the whole test split, as a benchmark prescribes. A `rescorer` reuses earlier work."""
        self.switch(task.name)
        return rescorer(task.test) if rescorer else score(self.method, task.test)

    def answers(self, data: Any, task: str | None = None) -> Answers:
        """What `evaluate` and `report` sum up, image by image."""
        if task is None:
            task = data.name if isinstance(data, Task) else default_name(data)
            if not isinstance(data, Task) and len(self.tasks) == 1:
                (task,) = self.tasks
        self.switch(task)
        learned = self.tasks[task]
        if isinstance(data, Task) and data.classes != learned.classes:
            raise UserError(f"Task {task!r} was learned with other classes than these.")
        split = data.test if isinstance(data, Task) else load_scored(data, learned.classes)
        return answer(self.method, task, learned, split, learned.classes)

    # Storing.

    def save(self, folder: Place, overwrite: bool | Collection[str] = False) -> None:
        """Write a model folder, backbone included.

        It refuses to lose or change a task stored there, unless `overwrite` is True or names it.
        """
        save_model(Path(folder).expanduser(), self.as_model(), overwrite)

    @classmethod
    def load(
        cls,
        folder: Place,
        device: Device = None,
        tasks: Collection[str] | None = None,
        method: str | None = None,
    ) -> "Learner":
        """A saved learner, with all its tasks or just the named ones. Nothing is downloaded.

        If the method is your own, give it again as `method`.
        """
        model = load_model(path := Path(folder).expanduser(), tasks)
        return cls.of(Config.stored(model.description, path / MANIFEST, method), device, model)

    def export(self, file: Place, task: str, overwrite: bool = False) -> None:
        """Write a task as a `.safetensors` task file, or as a standalone `.onnx` network."""
        path, method = Path(file).expanduser(), self.method
        check_name("kind of file", path.suffix.lower(), (".safetensors", ".onnx"))
        if path.exists() and not overwrite:
            raise UserError(f"{path} exists. Choose another name, or pass overwrite=True.")
        self.switch(task)
        if path.suffix.lower() == ".onnx":
            export_network(path, self.config, method, task, self.tasks[task])
        else:
            export_task(path, self.config, self._origin(), task, self.tasks[task])

    def add(self, file: Place, task: str | None = None, replace: bool = False) -> str:
        """Take in the task of a task file, under its own name or `task`, and return that name."""
        path, taker = Path(file).expanduser(), self
        if self._given is not None and not self.tasks:
            config = config_for(path, self._given, self.config.seed)
            taker = self if config == self.config else Learner.of(config, self.device)
        own_name, learned = fitting_task(path, taker.config, taker._origin())
        self.__dict__ = taker.__dict__
        self._check_free(name := task or own_name, replace)
        self.tasks[name] = learned
        self._changed()
        return name

    def _origin(self) -> dict[str, Any]:
        return {**self.as_model().description, "weights": self.weights_fingerprint()}

    def as_model(self) -> Model:
        config, backbone = self.config, self.backbone
        description = {
            "method": config.method,
            "revision": self.method.revision,
            "architecture": backbone.architecture,
            "mean": backbone.mean,
            "std": backbone.std,
            "seed": config.seed,
            "settings": config.settings,
        }
        return Model(description, self.method.shared_state(), self.tasks)

    def weights_fingerprint(self) -> str:
        return fingerprint(encode(self.method.shared_state()))


@contextmanager
def _seeded(seed: int) -> Iterator[None]:
    """Seed the CPU's generator, which makes all our random numbers, and put it back afterwards."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        yield
