"""Decoding many prompts that share a prefix.

The prefix is computed once and kept. The rest of each prompt is packed behind it into one sequence,
and a mask lets every token see only the prefix and its own prompt, so nothing is spent on padding.
"""

import threading
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import torch
import transformers
from jinja2 import TemplateError

from skillratchet.models.cpu import has_x86_bf16, pack_weights
from skillratchet.models.pretrained import load, load_weights

Tokens = tuple[int, ...]
Layers = list[tuple[torch.Tensor, torch.Tensor]]

_PACK_PROMPTS, _PACK_TOKENS = 16, 1024
_PACK_TOKENS_TO_WRITE = 4096  # a long reply costs the same for one prompt as for several
_GUESSES, _ECHO = 7, 3
_PLAIN_DECODERS = ("llama", "granite", "mistral", "qwen2", "qwen3")  # they only call their layers
_KEPT_BYTES = 1 << 30
_SHARED, _DISCARDED = -1, -2
# A chat model wants to open with a sentence, so its first token says little about its choice.
_CHOICE_OPENING = "Answer:"


@dataclass(frozen=True)
class Prompt:
    """Prompts of one `family` have the same system text. `choices` maps tokens to their text."""

    tokens: Tokens
    family: str
    choices: dict[Tokens, str]
    limit: int
    temperature: float
    stop: str = ""


@lru_cache(maxsize=2)
def load_engine(name: str, device: str | None) -> Engine:
    tokenizer = load(transformers.AutoTokenizer, name)
    if not tokenizer.chat_template:
        raise ValueError("it has no chat template; choose an instruction-tuned model")
    model = load_weights(transformers.AutoModelForCausalLM, name, device)
    engine = Engine(model, tokenizer)
    if model.device.type == "cpu" and has_x86_bf16() and model.config.model_type in _PLAIN_DECODERS:
        pack_weights(model)
    return engine


class Engine:
    def __init__(self, model: Any, tokenizer: Any) -> None:
        self._model, self._tokenizer = model, tokenizer
        self._prefixes: dict[Tokens, Layers] = {}  # least recently used first
        self._lock = threading.Lock()
        ends = model.generation_config.eos_token_id
        self._ends = {tokenizer.eos_token_id, *(ends if isinstance(ends, list) else [ends])}
        self.context: int = getattr(model.config.get_text_config(), "max_position_embeddings", 2048)
        # Sliding windows and recurrent layers ignore our mask, so such models go one at a time.
        layers = self._new_cache().layers
        self._packs = all(type(layer) is transformers.DynamicLayer for layer in layers)

    def prompt(
        self, turns: list[dict[str, str]], choices: Sequence[str], limit: int, temperature: float
    ) -> Prompt:
        family = turns[0]["content"] if turns[0]["role"] == "system" else ""
        try:
            text = self._render(turns)
        except TemplateError:  # some templates have no system role
            first = {"role": "user", "content": f"{family}\n\n{turns[1]['content']}"}
            text = self._render([first, *turns[2:]])
        tokens = self._encode(text + _CHOICE_OPENING * bool(choices))
        if len(tokens) >= self.context:
            raise ValueError(f"the prompt has {len(tokens)} tokens; the context is {self.context}")
        end = self._tokenizer.eos_token_id
        options = {(*self._continuation(choice), end): choice for choice in choices}
        limit = self.context if choices else min(limit, self.context - len(tokens))
        return Prompt(tokens, family, options, limit, temperature)

    def text(self, prompt: Prompt, reply: list[int]) -> str:
        return prompt.choices.get(tuple(reply)) or str(
            self._tokenizer.decode(reply, skip_special_tokens=True).strip()
        )

    def decode(self, prompts: list[Prompt]) -> list[list[int]]:
        replies: dict[int, list[int]] = {}
        with self._lock, torch.inference_mode():
            for pack in self._into_packs(prompts):
                replies |= zip(pack, self._decode_pack([prompts[i] for i in pack]), strict=True)
        return [replies[index] for index in range(len(prompts))]

    def _render(self, turns: list[dict[str, str]]) -> str:
        render = self._tokenizer.apply_chat_template
        return str(render(turns, tokenize=False, add_generation_prompt=True))

    def _encode(self, text: str) -> Tokens:
        return tuple(self._tokenizer.encode(text, add_special_tokens=False))

    def _continuation(self, choice: str) -> Tokens:
        return self._encode(f"{_CHOICE_OPENING} {choice}")[len(self._encode(_CHOICE_OPENING)) :]

    def _new_cache(self) -> Any:
        return transformers.DynamicCache(config=self._model.config)

    def _into_packs(self, prompts: list[Prompt]) -> Iterator[list[int]]:
        """Sorting puts prompts with the longest shared prefixes side by side."""
        pack: list[int] = []
        for index in sorted(range(len(prompts)), key=lambda index: prompts[index].tokens):
            members = [prompts[each] for each in (*pack, index)]
            shared = _shared_length(members[0].tokens, members[-1].tokens)
            room = _PACK_TOKENS if members[0].choices else _PACK_TOKENS_TO_WRITE
            fits = sum(len(each.tokens) - shared for each in members) <= room
            alike = members[0].family == members[-1].family
            if pack and not (self._packs and alike and fits and len(members) <= _PACK_PROMPTS):
                yield pack
                pack = []
            pack.append(index)
        yield pack

    def _decode_pack(self, pack: list[Prompt]) -> list[list[int]]:
        shortest = min(len(prompt.tokens) for prompt in pack)
        shared = min(_shared_length(pack[0].tokens, pack[-1].tokens), shortest - 1)
        prefix = pack[0].tokens[: shared if self._packs else 0]
        cache, cached = self._cache_for(prefix)
        owners = [_SHARED] * cached
        replies: list[list[int]] = [[] for _ in pack]
        lengths = {_SHARED: cached} | dict.fromkeys(range(len(pack)), len(prefix))
        unread = {_SHARED: prefix[cached:]}
        unread |= {index: prompt.tokens[len(prefix) :] for index, prompt in enumerate(pack)}
        while unread:
            most = _GUESSES // len(unread) * self._packs
            guesses = {i: _guess(pack[i], replies[i], most) for i in unread if i != _SHARED}
            logits = iter(self._forward(cache, unread, guesses, owners, lengths))
            if unread.pop(_SHARED, None):
                self._keep(prefix, cache)
            for index, guess in guesses.items():
                rows = [next(logits) for _ in range(len(guess) + 1)]
                for right, scores in enumerate(rows):
                    new, done = self._next_tokens(pack[index], tuple(replies[index]), scores)
                    replies[index] += new
                    if done or new != guess[right : right + 1]:
                        break
                if wrong := len(guess) - right:
                    end = len(owners) - owners[::-1].index(index)
                    owners[end - wrong : end] = [_DISCARDED] * wrong
                    lengths[index] -= wrong
                unread[index] = new
                if done:
                    del unread[index]
        return replies

    def _forward(
        self,
        cache: Any,
        unread: dict[int, Tokens],
        guesses: dict[int, Tokens],
        owners: list[int],
        lengths: dict[int, int],
    ) -> torch.Tensor:
        """Read each prompt's new tokens, and score what follows them and each guessed token."""
        tokens: list[int] = []
        positions: list[int] = []
        lasts: list[int] = []
        for owner, known in unread.items():
            new = known + guesses.get(owner, ())
            if owner != _SHARED:
                lasts += range(len(tokens) + len(known) - 1, len(tokens) + len(new))
            tokens += new
            positions += range(lengths[owner], lengths[owner] + len(new))
            owners += [owner] * len(new)
            lengths[owner] += len(new)
        device, mask = self._model.device, None
        if len(lengths) > 2 or _DISCARDED in owners:
            keys = torch.tensor(owners, device=device)
            seen = (keys == _SHARED) | (keys == keys[-len(tokens) :, None])
            hidden = ~seen.tril(len(owners) - len(tokens))[None, None]
            mask = hidden.to(self._model.dtype) * torch.finfo(self._model.dtype).min
        output = self._model(
            input_ids=torch.tensor([tokens], device=device),
            position_ids=torch.tensor([positions], device=device),
            attention_mask=mask,
            cache=cache,
            use_cache=True,
            logits_to_keep=torch.tensor(lasts, device=device),
        )
        scores: torch.Tensor = output.logits[0].float().cpu()
        return scores

    def _next_tokens(
        self, prompt: Prompt, said: Tokens, scores: torch.Tensor
    ) -> tuple[Tokens, bool]:
        """Under `choices`, the model decides only where they part; the rest is filled in."""
        if not prompt.choices:
            token = _pick(scores, prompt.temperature)
            tail = (*said[-len(prompt.stop) :], token)
            stopped = bool(prompt.stop) and prompt.stop in self._tokenizer.decode(tail)
            return (token,), stopped or token in self._ends or len(said) + 1 >= prompt.limit
        rests = [each[len(said) :] for each in prompt.choices if each[: len(said)] == said]
        allowed = sorted({rest[0] for rest in rests})
        odds = scores[allowed]
        if (end := self._tokenizer.eos_token_id) in allowed:
            # One choice begins another, and it ends at any token that does not go on to that one.
            going_on = torch.tensor([each for each in allowed if each != end], dtype=torch.long)
            odds[allowed.index(end)] = scores.index_fill(0, going_on, -torch.inf).logsumexp(0)
        token = allowed[_pick(odds, prompt.temperature)]
        rests = sorted(rest for rest in rests if rest[0] == token)
        return rests[0][: _shared_length(rests[0], rests[-1])], len(rests) == 1

    def _cache_for(self, prefix: Tokens) -> tuple[Any, int]:
        """A cache that holds as much of the prefix as any kept one does."""
        cache = self._new_cache()
        best = max(self._prefixes, key=lambda kept: _shared_length(kept, prefix), default=())
        length = _shared_length(best, prefix)
        if length:
            self._prefixes[best] = self._prefixes.pop(best)
            for index, (keys, values) in enumerate(self._prefixes[best]):
                cache.update(keys[:, :, :length], values[:, :, :length], index)
        return cache, length

    def _keep(self, prefix: Tokens, cache: Any) -> None:
        size = len(prefix)
        self._prefixes[prefix] = [
            (layer.keys[:, :, :size].clone(), layer.values[:, :, :size].clone())
            for layer in cache.layers
        ]
        token_bytes = sum(k.nbytes + v.nbytes for k, v in self._prefixes[prefix]) / size
        while len(self._prefixes) > 1 and sum(map(len, self._prefixes)) * token_bytes > _KEPT_BYTES:
            del self._prefixes[next(iter(self._prefixes))]


def _guess(prompt: Prompt, said: list[int], most: int) -> Tokens:
    """What followed the last tokens when they came before. Checking it costs next to nothing."""
    text = (*prompt.tokens, *said)
    if said and most and not prompt.choices:
        for end in range(len(text) - 1, _ECHO - 1, -1):
            if text[end - _ECHO : end] == text[-_ECHO:]:
                return text[end : end + min(most, prompt.limit - len(said) - 1)]
    return ()


def _shared_length(one: Tokens, other: Tokens) -> int:
    pairs = enumerate(zip(one, other, strict=False))
    return next((index for index, (a, b) in pairs if a != b), min(len(one), len(other)))


def _pick(scores: torch.Tensor, temperature: float) -> int:
    if not temperature:
        return int(scores.argmax())
    return int(torch.multinomial((scores / temperature).softmax(-1), 1))
