"""A pydantic-ai agent with two tools. The skill is its instructions."""

import csv
from functools import cache
from pathlib import Path

from genai_prices import calc_price
from openai import AsyncOpenAI
from pydantic_ai import Agent
from pydantic_ai.models.openai import OpenAIResponsesModel
from pydantic_ai.providers.openai import OpenAIProvider

import skillratchet as sr

MODEL = "gpt-6-luna"
with Path(__file__).with_name("orders.csv").open() as file:
    ORDERS = {row["order"]: row for row in csv.DictReader(file)}


def look_up_order(number: str) -> dict[str, str] | str:
    """What was bought, how many days ago, and whether it was on sale."""
    return ORDERS.get(number, "There is no such order.")


def return_period(department: str) -> int:
    """For how many days this department takes things back."""
    return {"clothing": 60, "electronics": 14}.get(department, 30)


@cache  # made on first use, so that --dry-run needs no key
def shop_agent() -> Agent[None, str]:
    client = AsyncOpenAI(max_retries=0)  # skillratchet retries faults, and counts them
    model = OpenAIResponsesModel(MODEL, provider=OpenAIProvider(openai_client=client))
    return Agent(model, tools=[look_up_order, return_period])


async def answer(task: sr.Task, skill: sr.Skill) -> sr.Reply:
    result = await shop_agent().run(task.input, instructions=skill.text)
    messages = result.all_messages()
    used = [part for each in messages for part in each.parts if part.part_kind == "tool-return"]
    return sr.Reply(
        result.output,
        trace="\n".join(f"{part.tool_name} -> {part.content}" for part in used),  # for the teacher
        usd=float(calc_price(result.usage, MODEL).total_price),  # for the dollar cap
    )
