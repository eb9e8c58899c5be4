"""The program behind `format-1/sdk-calls`. An edit would change its requests, so it is frozen."""

import anthropic
import httpx2
import openai

from judgetape import draw

QUESTION = [{"role": "user", "content": "Which is better, 56 or 54? 七 × 八"}]


def run(url):
    claude = anthropic.Anthropic(base_url=url, api_key="fake-key")
    gpt = openai.OpenAI(base_url=f"{url}/v1", api_key="fake-key")
    seen = [
        claude.messages.create(model="m", max_tokens=99, messages=QUESTION).content[0].text,
        gpt.responses.create(model="m", input=QUESTION).output_text,
        gpt.responses.create(model="m", input=QUESTION).output_text,
    ]
    with claude.messages.stream(model="m", max_tokens=99, messages=QUESTION) as stream:
        seen.append(stream.get_final_text())
    for label in ("two", "one"):
        with draw(label):
            chunks = gpt.chat.completions.create(model="m", messages=QUESTION, stream=True)
            seen.append("".join(c.delta.content or "" for each in chunks for c in each.choices))
    versioned = gpt.with_options(default_query={"api-version": "2026-01-01"})
    reply = versioned.chat.completions.create(model="m", messages=QUESTION)
    seen.append(reply.choices[0].message.content)
    try:
        gpt.responses.create(model="m", input="far too long")
    except openai.BadRequestError as error:
        seen.append(error.code)
    seen.append(httpx2.get(f"{url}/v1/models/m", params={"page": 2, "q": "cats"}).json()["id"])
    return seen
