"""One tool evaluates one-call tasks, 32 at once, and prints its score and its CPU after a warm-up.

python benchmarks/one_evaluator.py skillratchet|dspy|inspect SIZE
"""

import json
import os
import sys
import time
from tempfile import TemporaryDirectory

MODEL, SYSTEM, AT_ONCE, WARM_UP = "gpt-4o-mini", "Answer the question.", 32, 40


def make_tasks(count):
    inputs = (f"Question {n}: {'word ' * (n % 40)}" for n in range(count))
    return [{"id": f"t{n}", "input": text, "answer": "right"} for n, text in enumerate(inputs)]


def by_skillratchet(tasks, folder):
    import skillratchet as sr

    given = {"workspace": folder, "concurrency": AT_ONCE, "budget": sr.Budget(usd=1000)}
    return sr.run(tasks, f"openai:{MODEL}", skill=SYSTEM, quiet=True, **given).score


def by_dspy(tasks, folder):
    import dspy

    url = os.environ["OPENAI_BASE_URL"]
    dspy.configure(lm=dspy.LM(f"openai/{MODEL}", api_base=url, cache=False, model_type="chat"))
    examples = [dspy.Example(**task).with_inputs("input") for task in tasks]
    evaluate = dspy.Evaluate(
        devset=examples,
        metric=lambda example, said: example.answer == said.answer,
        num_threads=AT_ONCE,
    )
    return evaluate(dspy.Predict(dspy.Signature("input -> answer", SYSTEM))).score / 100


def by_inspect(tasks, folder):
    import inspect_ai
    from inspect_ai.dataset import Sample
    from inspect_ai.scorer import match
    from inspect_ai.solver import generate, system_message

    samples = [Sample(task["input"], target=task["answer"], id=task["id"]) for task in tasks]
    task = inspect_ai.Task(samples, solver=[system_message(SYSTEM), generate()], scorer=match())
    given = {"max_connections": AT_ONCE, "display": "none", "log_dir": folder}
    (log,) = inspect_ai.eval(task, f"openai/{MODEL}", model_args={"responses_api": False}, **given)
    return log.results.scores[0].metrics["accuracy"].value


if __name__ == "__main__":
    evaluate = globals()[f"by_{sys.argv[1]}"]
    for count in (WARM_UP, int(sys.argv[2])):
        with TemporaryDirectory() as folder:
            tasks, began = make_tasks(count), time.process_time()
            score = evaluate(tasks, folder)
            cpu = time.process_time() - began
    print(json.dumps({"score": score, "cpu": cpu, "warm-up": WARM_UP}))
