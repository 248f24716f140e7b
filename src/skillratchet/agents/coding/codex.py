"""Codex. It has no limits and reports no cost, so its session file is watched for tokens."""

import json
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from skillratchet.agents.coding.kit import Kit
from skillratchet.agents.coding.program import TYPICAL, Limits, Transcript, Vendor, events
from skillratchet.agents.coding.room import Ended, Room
from skillratchet.core.bill import Bill
from skillratchet.core.errors import CostlyError, OperationalError, StepLimitError
from skillratchet.core.shell import read_tail
from skillratchet.models.prices import Tokens, listed_tariff, no_price_error
from skillratchet.models.spec import ModelOptions

_CONFIG = Path(__file__).with_name("codex.toml").read_text("utf-8")
_TOKEN = "CODEX_ACCESS_TOKEN"
_STATUS = re.compile(r"status:? (\d{3})\b")
_COUNTS = ("input_tokens", "output_tokens", "cached_input_tokens", "cache_write_input_tokens")


class Codex(Vendor):
    command, package, url_variable = "codex", "@openai/codex", "OPENAI_BASE_URL"
    keys = ("CODEX_API_KEY", "OPENAI_API_KEY", _TOKEN)
    instructions, skills, own_folder = "AGENTS.md", ".agents/skills", ".codex"

    def __init__(self, model: str, options: ModelOptions, limits: Limits, contained: bool) -> None:
        super().__init__(model, options, limits, contained)
        tariff = listed_tariff("openai", model, options.price)
        if model and not tariff:
            raise no_price_error(self.name)
        self.typical_usd = tariff and min(tariff(TYPICAL), limits.usd)

    def launch(self, room: Room, kit: Kit | None) -> tuple[str, dict[str, str]]:
        (key,) = self.credentials()
        provider: dict[str, Any] = (
            {"requires_openai_auth": True} if key == _TOKEN else {"env_key": key}
        )
        provider |= {"base_url": self._url} if self._url else {}
        own = "".join(f"\n{name} = {json.dumps(value)}" for name, value in provider.items())
        room.write("home/.codex/config.toml", _CONFIG + own)
        # Its own sandbox cannot nest in every kind of ours, and fails with exit code 0 then.
        line = self._line(
            *("exec", "--json", "--ignore-rules", "--skip-git-repo-check"),
            *(
                "--sandbox",
                "danger-full-access",
                *[f"--model={self._model}"] * bool(self._model),
                "-",
            ),
        )
        return line, self._variables()

    def watch(self, room: Room) -> str:
        usd, turns = self._used(room)
        if turns > self._limits.steps:
            return self._limits.passed("steps")
        spent = usd is not None and usd > self._limits.stop_usd
        return self._limits.passed("usd") * spent

    def read(self, room: Room, ended: Ended) -> Transcript:
        found, last, blocked = Transcript(), dict[str, Any](), list[bool]()
        for event in events(ended.stdout):
            if event.get("type") in ("turn.completed", "turn.failed"):
                last = dict(event)
            elif event.get("type") == "item.completed":
                blocked += _note(found, event["item"])
        found.usd, found.turns = self._used(room)
        if last.get("type") == "turn.failed":
            found.ending = self._failure(last["error"]["message"])
        elif last and blocked and all(blocked):
            message = f"{self.name} could start no command, since a sandbox of its own failed"
            found.ending = OperationalError(message, fatal=True)
        elif not last:
            found.ending = self._unfinished(
                ended, bool(found.turns) or '"item.started"' in ended.stdout
            )
            found.usd = found.usd if found.turns else None
        return found

    def _unfinished(self, ended: Ended, began: bool) -> CostlyError:
        if not (ended.cut and began):
            return self._no_result(ended)
        if ended.cut == "timeout":
            last = ended.stdout.rstrip().rpartition("\n")[2]
            return self._out_of_time(ended, in_tool='"item.started"' in last)
        return StepLimitError(ended.cut, "")

    def _failure(self, message: str) -> CostlyError:
        status = _STATUS.search(message)
        # It passes on the body of a 400 as it is.
        return self._refused(
            message, int(status[1]) if status else 400 * message.startswith("{") or None
        )

    def _used(self, room: Room) -> tuple[Bill | None, int]:
        """Each request is priced by itself, since a long one has higher rates."""
        model, requests = self._model, dict[int, Tokens]()
        for file in room.files("home/.codex/sessions/*/*/*/*.jsonl"):
            lines = read_tail(file).split("\n")
            wanted = [line for line in lines if '"token_count"' in line or '"turn_context"' in line]
            for payload in (event.get("payload", {}) for event in events("\n".join(wanted))):
                model = model or payload.get("model", "")
                if info := payload.get("info"):
                    used = Tokens(*(info["last_token_usage"].get(name, 0) for name in _COUNTS))
                    requests[info["total_token_usage"]["total_tokens"]] = used
        if not (tariff := listed_tariff("openai", model, self._options.price)):
            return None, len(requests)
        bills = (
            Bill.of(tariff(r), True, r.input_tokens, r.output_tokens, 1) for r in requests.values()
        )
        return Bill.total(*bills), len(requests)


def _note(found: Transcript, item: Mapping[str, Any]) -> list[bool]:
    """For a command, whether it could not even start."""
    if item["type"] == "agent_message":
        found.said(item["text"])
    elif item["type"] == "file_change":
        found.acted(f"patch {item['status']}", " ".join(each["path"] for each in item["changes"]))
    elif item["type"] == "command_execution":
        found.acted("shell", item["command"])
        found.saw(item["aggregated_output"])
        return [item["aggregated_output"].startswith(("bwrap: ", "sandbox-exec: "))]
    return []
