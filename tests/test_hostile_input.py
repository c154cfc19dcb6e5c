import random

import pytest
from fuzzing import examples, exercise, mutate
from support import diagnose

from trt_triage.catalog import default_catalog
from trt_triage.pipeline import Triager


def test_mutated_examples_give_a_report():
    seeds, rng = examples(), random.Random(0)
    with Triager(default_catalog()) as triager:
        for _ in range(150):
            exercise(triager, mutate(rng.choice(seeds), seeds, rng))


@pytest.mark.parametrize(
    "unit",
    [
        *("[", "(", "**a", "[E] ", "a|", "&&&& RUNNING\n", 'input: "', "In node 1 (f): ", "1%|"),
        *("While parsing node number 1\n", "--- Begin node ---\n", "a: reshape changes volume "),
    ],
)
def test_a_megabyte_of_one_thing_gives_a_small_report(unit):
    assert len(diagnose(unit * (10**6 // len(unit))).model_dump_json()) < 100_000
