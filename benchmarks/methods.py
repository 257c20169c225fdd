"""Time each method on one and the same task, for chapter 6. Run it on an idle machine.

python -m benchmarks.methods > clr_utils/experiments/method_seconds.json
"""

import json
import time

from clr_utils import load_benchmark
from clr_utils.experiments.provenance import provenance
from clr_utils.experiments.published import many_domains
from clr_utils.experiments.request import Request
from clr_utils.experiments.runner import make_learner

IMAGES, SIZE = 256, 64


def main() -> None:
    first, second = load_benchmark("starter", tasks=2, limit=IMAGES)
    seconds = {}
    for method in (*many_domains().columns, "confit", "linear", "bn-only", "finetune"):
        learner = make_learner(Request.of("starter", method, size=SIZE))
        # A first task warms up, and leaves something to protect.
        learner.learn(first.limit(32), epochs=1)
        started = time.perf_counter()
        learner.learn(second)
        seconds[method] = round(time.perf_counter() - started, 3)
    measured = {"images": IMAGES, "size": SIZE, "seconds": seconds}
    print(json.dumps(provenance(learner.loop) | measured, indent=1))


if __name__ == "__main__":
    main()
