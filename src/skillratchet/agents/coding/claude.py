"""Claude Code."""

from collections.abc import Mapping
from typing import Any

from skillratchet.agents.coding.kit import Kit
from skillratchet.agents.coding.program import TYPICAL, Limits, Transcript, Vendor, events
from skillratchet.agents.coding.room import Ended, Room
from skillratchet.core.bill import Bill
from skillratchet.core.errors import CostlyError, OperationalError, StepLimitError
from skillratchet.models.prices import listed_tariff
from skillratchet.models.spec import ModelOptions

_TOOLS = "Bash,Read,Edit,Write,Glob,Grep,Skill"
_WRITERS = ("Bash", "Edit", "Write")
_QUIET = {
    "CLAUDE_CODE_MAX_RETRIES": "0",
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
    "CLAUDE_CODE_DISABLE_AUTO_MEMORY": "1",
}
_INPUTS = ("inputTokens", "cacheReadInputTokens", "cacheCreationInputTokens")


class Claude(Vendor):
    command, package, url_variable = "claude", "@anthropic-ai/claude-code", "ANTHROPIC_BASE_URL"
    keys = ("ANTHROPIC_API_KEY", "CLAUDE_CODE_OAUTH_TOKEN", "ANTHROPIC_AUTH_TOKEN")
    instructions, skills, own_folder = "CLAUDE.md", ".claude/skills", ".claude"

    def __init__(self, model: str, options: ModelOptions, limits: Limits, contained: bool) -> None:
        super().__init__(model, options, limits, contained)
        tariff = listed_tariff("anthropic", model, options.price)
        self.typical_usd = tariff and min(tariff(TYPICAL), limits.usd)

    def launch(self, room: Room, kit: Kit | None) -> tuple[str, dict[str, str]]:
        line = self._line(
            *("-p", "--output-format", "stream-json", "--verbose", "--no-session-persistence"),
            *(
                "--permission-mode",
                "acceptEdits",
                "--tools",
                _TOOLS,
                "--allowedTools",
                "Bash,Skill",
            ),
            *("--add-dir", room.inside.room, "--setting-sources", "user,project"),
            *("--strict-mcp-config", "--max-turns", self._limits.steps),
            *("--max-budget-usd", f"{self._limits.stop_usd:.9f}"),
            *[f"--model={self._model}"] * bool(self._model),
        )
        before_tools = room.write("home/.claude/before-tools.sh", f"unset {' '.join(self.keys)}\n")
        env = _QUIET | self._variables() | {"CLAUDE_ENV_FILE": str(before_tools)}
        return line, env | ({self.url_variable: self._url} if self._url else {})

    def watch(self, room: Room) -> str:
        return ""

    def read(self, room: Room, ended: Ended) -> Transcript:
        found, writes, replies, result = Transcript(), set(), set(), None
        for event in events(ended.stdout):
            if event.get("type") == "result":
                result = event
            elif event.get("type") == "assistant" and "error" not in event:
                replies.add(event["message"].get("id"))
                for block in event["message"]["content"]:
                    if block["type"] == "text":
                        found.said(block["text"])
                    elif block["type"] == "tool_use":
                        found.acted(block["name"], block["input"].get("command", block["input"]))
                        writes |= {block["id"]} if block["name"] in _WRITERS else set()
            elif event.get("type") == "user":
                found.saw(_text(event["message"]["content"]))
        found.turns = len(replies)
        if result:
            found.usd = _bill(result, found.turns)
            found.ending = self._ending(result) or self._barred(room, result, writes)
        elif ended.cut and replies:
            calls, results = (ended.stdout.count(f'"type":"tool_{n}"') for n in ("use", "result"))
            found.ending = self._out_of_time(ended, in_tool=calls > results)
        else:
            found.ending = self._no_result(ended)
        return found

    def _ending(self, result: Mapping[str, Any]) -> CostlyError | None:
        limits, said = self._limits, result.get("result") or " ".join(result.get("errors", ()))
        own = {
            "error_max_turns": limits.passed("steps"),
            "error_max_budget_usd": limits.passed("usd"),
            "prompt_too_long": "its conversation outgrew the model's context",
        }
        if why := own.get(result["subtype"]) or own.get(result.get("terminal_reason", "")):
            return StepLimitError(why, "")
        if not result["is_error"]:
            return None
        if result.get("stop_reason") in ("refusal", "max_tokens"):
            return CostlyError(said)
        return self._refused(said, result.get("api_error_status"))

    def _barred(
        self, room: Room, result: Mapping[str, Any], writes: set[str]
    ) -> CostlyError | None:
        """It exits with 0 though a setting kept it from all work."""
        denials = result.get("permission_denials", ())
        paths = [each["tool_input"].get("file_path", "") for each in denials]
        names = [path.removeprefix(f"{room.inside.repo}/") for path in paths]
        ordinary = any(name and not name.startswith((".", "/")) for name in names)
        if (
            (ordinary or len(denials) > 1)
            and writes
            and writes <= {d["tool_use_id"] for d in denials}
        ):
            advice = "Check the permissions in the repository's and the machine's settings"
            return OperationalError(f"{self.name} was denied every change. {advice}", fatal=True)
        return None


def _bill(result: Mapping[str, Any], turns: int) -> Bill:
    """`usage` leaves out the request that passed the budget, and `modelUsage` has it."""
    models = list(result.get("modelUsage", {}).values())
    guessed = any(each.get("costBasis") == "unknown" for each in models)
    read = sum(each.get(name, 0) for each in models for name in _INPUTS)
    written = sum(each["outputTokens"] for each in models)
    return Bill.of(result["total_cost_usd"], guessed, read, written, turns)


def _text(content: Any) -> str:
    if isinstance(content, str):
        return content
    return "\n".join(part.get("text") or _text(part.get("content", "")) for part in content)
