"""Learn eight confusable BANKING77 payment intents, then open the test pool.

python -m benchmarks.banking --seeds 0 1 2
python -m benchmarks.banking --model ibm-granite/granite-3.3-2b-instruct --model-teacher  # slow
"""

import argparse
import csv
import random
from pathlib import Path
from tempfile import TemporaryDirectory

import skillratchet as sr
from benchmarks.simulated import SHARED
from skillratchet.report.terminal import learn_lines, show, test_lines

MODEL = "HuggingFaceTB/SmolLM2-360M-Instruct"
AGENT = f"local:{MODEL}"
SKILL = "Classify the bank customer's message.\n"
INTENTS = (
    "card_payment_fee_charged",
    "card_payment_not_recognised",
    "card_payment_wrong_exchange_rate",
    "declined_card_payment",
    "direct_debit_payment_not_recognised",
    "pending_card_payment",
    "reverted_card_payment?",
    "transaction_charged_twice",
)


def write_tasks(path, seed, each=50):
    """A sample of the training file, with its own columns: `text` and `category`."""
    with (SHARED / "data/banking77/train.csv").open(newline="", encoding="utf-8") as file:
        header, *rows = csv.reader(file)
    rng = random.Random(seed)
    sample = [
        row for name in INTENTS for row in rng.sample([r for r in rows if r[1] == name], each)
    ]
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([header, *sample])
    return path


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", nargs="+", type=int, default=[0])
    parser.add_argument("--calls", type=int, default=1200)
    parser.add_argument("--model", default=MODEL)
    parser.add_argument("--model-teacher", action="store_true", help="the agent teaches itself")
    options = parser.parse_args()
    settings = {"agent": f"local:{options.model}", "budget": sr.Budget(calls=options.calls)}
    teacher = settings["agent"] if options.model_teacher else "examples"
    with TemporaryDirectory() as name:
        folder = Path(name)
        for seed in options.seeds:
            settings |= {"tasks": write_tasks(folder / "tasks.csv", seed), "seed": seed}
            settings |= {"workspace": folder / str(seed), "skill": SKILL}
            result = sr.learn(teacher=teacher, **settings)
            show([f"\nSeed {seed}", *learn_lines(result)])
            if result.evidence:
                show(test_lines(sr.test(candidate=True, **settings)))


if __name__ == "__main__":
    main()
