import pytest

from clr_utils.experiments import metrics

# Task 0 improves before it falls, which tells forgetting from backward transfer.
ACCURACY = [[60], [80, 90], [50, 70, 96]]


def test_a_hand_computed_matrix():
    assert metrics.final_average(ACCURACY) == 72
    assert metrics.learning_accuracy(ACCURACY) == 82
    assert metrics.forgetting(ACCURACY) == (30 + 20) / 2
    assert metrics.backward_transfer(ACCURACY) == (-10 - 20) / 2


def test_forgetting_is_negative_when_a_task_ends_at_its_best():
    assert metrics.forgetting([[60], [70, 90]]) == -10


@pytest.mark.parametrize("matrix", [[[80]], [[70, 90]]], ids=["one task", "joint"])
def test_one_stage_has_no_forgetting(matrix):
    assert metrics.forgetting(matrix) is None and metrics.backward_transfer(matrix) is None
    assert metrics.final_average(matrix) == metrics.learning_accuracy(matrix) == 80


def test_the_papers_loss_forgetting_is_not_zero_when_nothing_changes():
    assert metrics.loss_forgetting([[1], [1, 3], [1, 3, 2]]) == (2 + 1) / 2
    assert metrics.loss_forgetting([[1]]) is None


def test_standard_error():
    assert metrics.standard_error([50], [100]) == 5
    assert metrics.standard_error([50] * 4, [100] * 4) == 2.5
