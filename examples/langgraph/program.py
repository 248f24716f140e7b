"""A LangGraph program of two nodes. Each reads its own file of the skill."""

from collections.abc import Mapping
from functools import cache
from typing import TypedDict

from langgraph.graph import START, StateGraph
from openai import AsyncOpenAI

import skillratchet as sr

MODEL = "gpt-6-luna"


class State(TypedDict, total=False):
    prompts: Mapping[str, str]  # in the state, since rollouts with other skills run at once
    message: str
    found: str
    date: str


@cache  # made on first use, so that --dry-run needs no key
def client() -> AsyncOpenAI:
    return AsyncOpenAI(max_retries=0)  # skillratchet retries faults, and counts them


async def ask(prompt: str, text: str) -> str:
    messages = [{"role": "system", "content": prompt}, {"role": "user", "content": text}]
    reply = await client().chat.completions.create(model=MODEL, messages=messages)
    return reply.choices[0].message.content or ""


async def find(state: State) -> State:
    return {"found": await ask(state["prompts"]["find.md"], state["message"])}


async def convert(state: State) -> State:
    return {"date": await ask(state["prompts"]["convert.md"], state["found"])}


program = StateGraph(State).add_sequence([find, convert]).add_edge(START, "find").compile()


async def answer(task: sr.Task, skill: sr.Skill) -> sr.Reply:
    state = await program.ainvoke({"prompts": skill.files, "message": task.input})
    return sr.Reply(state["date"], trace=f"find.md: {state['found']}\nconvert.md: {state['date']}")
