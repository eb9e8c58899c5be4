"""The program behind `format-2/sdk-calls`. An edit would change its requests, so it is frozen."""

import anthropic
import httpx2
import openai

QUESTION = [{"role": "user", "content": "Which is better, 56 or 54?"}]


def run(url, key):
    claude = anthropic.Anthropic(base_url=url, api_key=key)
    gpt = openai.OpenAI(base_url=f"{url}/v1", api_key=key, default_headers={"x-team": "evals"})
    seen = []
    for beta in ("context-1m-2025-08-07", "interleaved-thinking-2025-05-14"):
        reply = claude.messages.create(
            model="m", max_tokens=99, messages=QUESTION, extra_headers={"anthropic-beta": beta}
        )
        seen.append(reply.content[0].text)
    reply = gpt.responses.create(model="m", input=QUESTION, extra_query={"api-version": "1"})
    seen.append(reply.output_text)
    for query in ({"key": "maths"}, {"key": "law"}, {"key": key, "page": 2}, {"api_key": key}):
        body = {"model": "m", "messages": QUESTION}
        reply = httpx2.post(f"{url}/v1/chat/completions", params=query, json=body)
        seen.append(reply.json()["choices"][0]["message"]["content"])
    tool = {"type": "mcp", "server_label": "notes", "headers": {"X-Api-Key": "not-a-real-key"}}
    seen.append(gpt.responses.create(model="m", input=QUESTION, tools=[tool]).output_text)
    return seen
