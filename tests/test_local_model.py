from pathlib import Path

import pytest
import torch
import toy
import transformers

import skillratchet as sr
from benchmarks import banking
from skillratchet.models.engine import Engine

pytestmark = [pytest.mark.model, pytest.mark.timeout(900)]
SMALL = "HuggingFaceTB/SmolLM2-135M-Instruct"
QUESTIONS = ["Name a colour.", "What is the capital of France?", "Count to three, please.", "Hi"]


@pytest.fixture(scope="module")
def tokenizer():
    return transformers.AutoTokenizer.from_pretrained(SMALL)


def turns(system, question):
    return [{"role": "system", "content": system}, {"role": "user", "content": question}]


def real_model():
    return transformers.AutoModelForCausalLM.from_pretrained(SMALL, dtype=torch.float32)


def sliding_window_model():
    torch.manual_seed(0)
    sizes = {
        "hidden_size": 32,
        "intermediate_size": 64,
        "num_hidden_layers": 2,
        "vocab_size": 49152,
    }
    heads = {"num_attention_heads": 2, "num_key_value_heads": 2, "initializer_range": 0.5}
    return transformers.MistralForCausalLM(
        transformers.MistralConfig(sliding_window=8, **sizes, **heads)
    )


@pytest.mark.parametrize("make_model", [real_model, sliding_window_model])
def test_batches_and_cached_prefixes_say_what_plain_generation_says(make_model, tokenizer):
    model = make_model().eval()
    engine = Engine(model, tokenizer)
    for system, questions in [
        ("You are terse.", QUESTIONS),
        ("You are terse. You love cats.", QUESTIONS[:2]),
        ("You are terse.", QUESTIONS[2:3]),
    ]:
        prompts = [engine.prompt(turns(system, each), (), 8, 0.0) for each in questions]
        for prompt, reply in zip(prompts, engine.decode(prompts), strict=True):
            plain = model.generate(torch.tensor([prompt.tokens]), max_new_tokens=8, do_sample=False)
            assert reply == plain[0, len(prompt.tokens) :].tolist()


def test_guessed_tokens_change_no_reply_and_save_steps(tokenizer):
    model, steps = real_model().eval(), []
    model.register_forward_hook(lambda *_: steps.append(1))
    engine, line = Engine(model, tokenizer), "the red fox met the red hen by the old mill at noon"
    questions = [f"Repeat this twice: {line}", f"Say again, with dog for hen: {line}"]
    for count in 1, 2:
        prompts = [engine.prompt(turns("Obey.", each), (), 24, 0.0) for each in questions[:count]]
        steps.clear()
        replies = engine.decode(prompts)
        assert len(steps) < max(map(len, replies))
        for prompt, reply in zip(prompts, replies, strict=True):
            plain = model.generate(
                torch.tensor([prompt.tokens]), max_new_tokens=24, do_sample=False
            )
            assert reply == plain[0, len(prompt.tokens) :].tolist()


def test_a_shared_prefix_is_computed_once(tokenizer):
    model, read = real_model(), []
    model.get_input_embeddings().register_forward_pre_hook(
        lambda _, ids: read.append(ids[0].numel())
    )
    engine, system = Engine(model, tokenizer), "Answer well. " * 100
    for _ in range(2):
        engine.decode(
            [engine.prompt(turns(system, each), ("yes", "no"), 8, 0.0) for each in QUESTIONS]
        )
    assert len(read) == 2
    assert read[1] < 100 < 300 < read[0] < 450


def test_choices_are_kept_to_also_when_one_begins_another():
    options = ["Paris", "Paris pudding", "a banana"]
    tasks = [{"input": question, "answer": "Paris"} for question in QUESTIONS]
    run = sr.run(tasks, f"local:{SMALL}", options=options)
    assert {each.output for each in run.rollouts} <= set(options)
    assert (run.rollouts[1].output, run.spend.usd) == ("Paris", 0)


def test_a_local_model_calls_a_tool():
    asked = []

    def weather(city: str) -> str:
        """Today's weather in a city."""
        asked.append(city)
        return "snow"

    call = '<tool_call>{"name": "weather", "arguments": {"city": "%s"}}</tool_call>'
    task = {"input": "What is the weather in Oslo?", "answer": "snow"}
    skill = f"Asked about Rome, you reply {call % 'Rome'}"
    run = sr.run([task], banking.AGENT, skill=skill, tools=[weather], max_steps=1)
    assert asked == ["Oslo"]
    assert run.rollouts[0].trace == call % "Oslo" + '\nweather({"city": "Oslo"}) -> snow'


def test_a_model_that_cannot_be_loaded_is_a_mistake():
    Path("empty").mkdir()
    with pytest.raises(sr.UserError, match="local:empty cannot be loaded"):
        sr.run(toy.make_tasks(1), "local:empty")
    assert not Path(".skillratchet").exists()


def test_banking77_is_learned_and_proven_and_the_test_pool_agrees(shared):
    banking.write_tasks(Path("banking.csv"), seed=0)
    Path("SKILL.md").write_text(banking.SKILL)
    toy.cli("init", "--agent", banking.AGENT, "--calls", 500)
    learned, tested = toy.cli_json("learn"), toy.cli_json("test")
    # A fifth of the 484 calls that are not spared for a crash, at two a task.
    assert (learned["verdict"], learned["evidence"]["tasks"]) == ("proven", 48)
    assert (tested["verdict"], tested["evidence"]["tasks"]) == ("proven", 80)
    assert tested["low"] < learned["high"]
    assert learned["low"] < tested["high"]
