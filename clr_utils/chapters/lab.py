"""A chapter's experiments, at the size that its profile sets."""

import os
import re
import sys
from collections.abc import Sequence
from functools import cached_property
from importlib import import_module
from pathlib import Path
from typing import Any

from clr_utils.chapters.display import Shown, show
from clr_utils.chapters.profiles import profile_choices, reference_files
from clr_utils.data.benchmarks import load_benchmark
from clr_utils.data.task import Task
from clr_utils.errors import UserError
from clr_utils.experiments.records import Record, read_record, select
from clr_utils.experiments.request import Request
from clr_utils.experiments.runner import execute, make_learner
from clr_utils.learner import Learner
from clr_utils.methods import method_class

DRIVE = Path("/content/drive")


class Lab:
    """Runs experiments live. `overrides` that are not None take the place of the profile's."""

    def __init__(
        self,
        chapter: str,
        profile: str,
        seed: int = 0,
        runs: str | os.PathLike[str] = "runs",
        methods: str | Sequence[str] | None = None,
        **overrides: Any,
    ) -> None:
        self.chapter, self.profile, self.runs = chapter, profile, Path(runs)
        self.choices = profile_choices(chapter, profile)
        self.tuned: dict[str, dict[str, Any]] = self.choices.pop("tuned", {})
        """Settings for single methods, where a search on this benchmark beat their defaults."""
        untrained = "width" in self.choices
        self.default_backbone = "gem-resnet18" if untrained else "resnet18"
        self.choices |= {"seed": seed} if seed != 0 else {}
        self.choices |= {name: value for name, value in overrides.items() if value is not None}
        listed = re.findall(r"[\w-]+", methods) if isinstance(methods, str) else methods or ()
        self.methods = tuple(listed)
        """Further methods that the reader wants compared."""
        # Any mistake in the parameters shows now, before anything is trained.
        self.scale = self.request("espn" if untrained else "clr")
        for method in self.methods:
            self.request(method)
        if self.scale.tasks < 2:
            raise UserError("A chapter needs at least two tasks.")
        if self.runs.is_relative_to(DRIVE) and "google.colab" in sys.modules:
            import_module("google.colab.drive").mount(str(DRIVE))

    def request(self, method: str, **choices: Any) -> Request:
        # Epochs over stored features are nearly free, so such a method keeps its own number.
        own = ("epochs", "grow") if method_class(method).cached else ()
        given = {name: value for name, value in self.choices.items() if name not in own}
        choices = {"backbone": self.default_backbone} | self.tuned.get(method, {}) | given | choices
        return Request.of(choices.pop("benchmark"), method, **choices)

    def run(self, method: str, **choices: Any) -> Record:
        """The record of a run, made now unless `runs` already holds it."""
        return execute(self.request(method, **choices), self.runs)

    def tasks(self) -> list[Task]:
        return load_benchmark(self.scale.benchmark, **self.scale.selection())

    def learner(self, method: str, **choices: Any) -> Learner:
        return make_learner(self.request(method, **choices))

    def show(self, item: Shown, caption: str) -> None:
        """Display a figure or table, with a caption that says where its numbers come from."""
        show(item, caption, f"Live, at the {self.profile} profile, on {self.scale.benchmark}")

    @cached_property
    def reference(self) -> "Reference":
        return Reference(self.chapter, "laptop")


class MissingRecord(UserError):
    pass


class Reference(Lab):
    """Looks experiments up in the project's reference records, and never trains."""

    def records(self, **wanted: Any) -> list[Record]:
        return select(map(read_record, reference_files(self.chapter)), **wanted)

    def run(self, method: str, **choices: Any) -> Record:
        request = self.request(method, **choices)
        if found := self.records(**request.as_json()):
            return found[0]
        raise MissingRecord(f"There is no reference record of: {request.command}")

    def seeds(self, method: str, **choices: Any) -> list[Record]:
        """Three seeds of one run, from which a chapter judges noise."""
        network = {"backbone": "vresnet3"} if "width" in self.choices else {}
        return [self.run(method, seed=seed, **network | choices) for seed in range(3)]

    def show(self, item: Shown, caption: str) -> None:
        show(item, caption, "Reference")
