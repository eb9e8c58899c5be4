"""The four protocols in inspect-ai. It runs in the peer's own environment.

Usage: python inspect_peer.py STUDY_FOLDER PROTOCOL_FOLDER SERVER_URL MODE

MODE is `live` or `cached` for two judges as inspect-ai asks them by default, or the name of an API
for one judge that is told to stream.
"""

import json
import re
import sys
import tomllib
from functools import partial
from pathlib import Path
from typing import Any

import inspect_ai
from inspect_ai.dataset import Sample
from inspect_ai.model import GenerateConfig, ResponseSchema, get_model
from inspect_ai.solver import solver

folder, protocol_folder, url, mode = Path(sys.argv[1]), Path(sys.argv[2]), *sys.argv[3:]
PROTOCOLS = [
    tomllib.loads((protocol_folder / f"{name}.toml").read_text())["stages"]
    for name in ("standard", "structured", "evidence-lock", "pointwise-lock")
]


@solver
def judge() -> Any:
    async def solve(state: Any, _: Any) -> Any:
        known = dict(state.metadata, tag="quoted_text")
        for stage in PROTOCOLS[known["protocol"]]:
            prompt = re.sub(r"\{\{ (\S+) \}\}", lambda slot: str(known[slot[1]]), stage["prompt"])
            schema = ResponseSchema(name="reply", json_schema=stage["schema"])
            state.output = await get_model().generate(
                prompt, config=GenerateConfig(response_schema=schema), cache=mode == "cached"
            )
            known[stage["name"]] = json.dumps(json.loads(state.output.completion), indent=2)
        return state

    return solve


rows = [json.loads(line) for path in folder.glob("*.jsonl") for line in path.open()]
samples = [
    Sample(
        input=row["id"],
        metadata={"protocol": index, "context": row["context"], "first": one, "second": other},
    )
    for row in rows
    if "dataset" in row
    for index in range(len(PROTOCOLS))
    for one, other in ((row["answer_a"], row["answer_b"]), (row["answer_b"], row["answer_a"]))
]
claude = partial(get_model, "anthropic/claude-sonnet-4-6", base_url=url, api_key="fake")
gpt = partial(get_model, "openai/gpt-5.5-2026-04-23", base_url=f"{url}/v1", api_key="fake")
by_api = {"messages": claude, "responses": gpt, "chat": partial(gpt, responses_api=False)}
models = [by_api[mode](streaming=True)] if mode in by_api else [claude(), gpt()]
task = inspect_ai.Task(dataset=samples, solver=judge())
logs = inspect_ai.eval(
    task, models, display="none", log_dir=str(folder / "logs"), max_connections=8, max_retries=0
)
sys.exit(next((str(log.error) for log in logs if log.status != "success"), 0))
