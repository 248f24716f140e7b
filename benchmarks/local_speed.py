"""Local rollouts on a shared prompt, beside a plain transformers loop on the same model.

python -m benchmarks.local_speed
"""

import csv
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import torch
import transformers

import skillratchet as sr
from benchmarks.banking import AGENT, SKILL, write_tasks

NEW_TOKENS = 8


def main():
    with TemporaryDirectory() as name:
        with write_tasks(Path(name, "tasks.csv"), seed=0, each=10).open(newline="") as file:
            rows = list(csv.DictReader(file))
        skill = SKILL + "".join(
            f"\nExample: {r['text']}\nAnswer: {r['category']}\n" for r in rows[::5]
        )
        tasks = [row for index, row in enumerate(rows) if index % 5]
        settings = {"options": "none", "keep_going": True, "workspace": name, "quiet": True}
        settings["models"] = {AGENT: {"max_tokens": NEW_TOKENS}}
        sr.run(tasks[:1], AGENT, **settings)  # loads the weights
        start = time.perf_counter()
        ours = [each.output for each in sr.run(tasks, AGENT, skill=skill, **settings).rollouts]
        our_seconds = time.perf_counter() - start

    model_name = AGENT.removeprefix("local:")
    tokenizer = transformers.AutoTokenizer.from_pretrained(model_name)
    native = torch.cpu.get_capabilities().get("avx512_bf16")
    dtype = torch.bfloat16 if native else torch.float32
    model = transformers.AutoModelForCausalLM.from_pretrained(model_name, dtype=dtype)
    start, plain = time.perf_counter(), []
    for task in tasks:
        turns = [
            {"role": "system", "content": skill.strip()},
            {"role": "user", "content": task["text"]},
        ]
        given = tokenizer.apply_chat_template(
            turns, add_generation_prompt=True, return_tensors="pt"
        )
        reply = model.generate(**given, max_new_tokens=NEW_TOKENS, do_sample=False)
        new = reply[0, given["input_ids"].shape[1] :]
        plain.append(tokenizer.decode(new, skip_special_tokens=True).strip())
    plain_seconds = time.perf_counter() - start
    same = sum(one == other for one, other in zip(ours, plain, strict=True))
    print(f"{len(tasks)} rollouts: {our_seconds:.1f} s, and {plain_seconds:.1f} s in a plain loop")
    print(f"{plain_seconds / our_seconds:.1f} times as fast; {same} replies are the same")


if __name__ == "__main__":
    main()
