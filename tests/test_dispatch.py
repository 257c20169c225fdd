"""Which task an image is sent to, when the router alone cannot tell."""

from dataclasses import replace

import pytest
import torch
from conftest import learn_all

from clr_utils import Learner

SMALL = {"size": 32, "route_size": 32, "epochs": 0.1, "few_images": 0, "device": "cpu"}


@pytest.fixture(scope="module")
def clothes(starter):
    return starter[0].limit(100)


@pytest.fixture(scope="module")
def twins(starter, clothes):
    """A model whose first two tasks have the same images, and whose third is far from both."""
    tasks = [clothes, replace(clothes, name="twin"), starter[2].limit(100)]
    return learn_all(Learner("bn-only", **SMALL), tasks)


@pytest.mark.parametrize("decided", ["clothes", "twin"])
def test_the_more_decided_of_two_close_tasks_wins_and_a_far_one_is_not_asked(
    twins, clothes, decided
):
    asked, classes = [], len(clothes.classes)

    def ask(split, name):
        asked.append(name)
        sure = 30 * torch.eye(classes)[split.labels]
        return sure if name == decided else torch.full_like(sure, 1000)  # loud, but undecided

    (sent,) = twins.dispatcher.send(clothes.train[:12], ask)
    assert (sent.task, asked) == (decided, ["clothes", "twin"])
    assert sent.logits.argmax(1).tolist() == clothes.train.labels[:12].tolist()


def test_an_answer_is_the_one_that_its_task_gives_by_name(twins, clothes):
    images = clothes.test.images[:8]
    for image, found in zip(images, twins.predict(images), strict=True):
        (named,) = twins.predict(image[None], found.task)
        assert (found.label, found.probability) == (
            named.label,
            pytest.approx(named.probability, abs=1e-4),
        )


def test_networks_that_see_less_than_the_router_have_no_say(clothes):
    tasks = [clothes, replace(clothes, name="twin")]
    learner, asked = learn_all(Learner("bn-only", **SMALL | {"route_size": 48}), tasks), []
    (sent,) = learner.dispatcher.send(clothes.train[:1], lambda _, name: asked.append(name))
    assert asked == [sent.task]
