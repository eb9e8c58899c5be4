"""A user's own calls, through the plain SDKs."""

import json
import ssl
from functools import cache
from itertools import count

import httpx2

KEY = "key-MARKER-0123456789abcdef"


@cache
def _tls():
    """Shared, since loading certificates for each client would take most of a test's time."""
    return ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)


def client_for(api, url, is_async=False, **options):
    http = (httpx2.AsyncClient if is_async else httpx2.Client)(verify=_tls(), trust_env=False)
    options = {"api_key": KEY, "max_retries": 0, "http_client": http, **options}
    if api == "messages":
        import anthropic

        kind = anthropic.AsyncAnthropic if is_async else anthropic.Anthropic
        return kind(base_url=url, **options)
    import openai

    return (openai.AsyncOpenAI if is_async else openai.OpenAI)(base_url=f"{url}/v1", **options)


def create(client, api, prompt, **options):
    options = {"model": "test-model", **options}
    messages = [{"role": "user", "content": prompt}]
    if api == "responses":
        return client.responses.create(input=messages, **options)
    if api == "chat":
        return client.chat.completions.create(messages=messages, **options)
    return client.messages.create(messages=messages, **{"max_tokens": 99, **options})


def text_of(api, reply):
    if api == "responses":
        return reply.output_text
    return reply.choices[0].message.content if api == "chat" else reply.content[0].text


def piece_of(api, event):
    if api == "chat":
        return "".join(choice.delta.content or "" for choice in event.choices)
    if event.type == "content_block_delta":
        return event.delta.text
    return event.delta if event.type == "response.output_text.delta" else ""


def ask(client, prompt, api="chat", **options):
    reply = create(client, api, prompt, **options)
    if options.get("stream"):
        return "".join(piece_of(api, event) for event in reply)
    return text_of(api, reply)


async def ask_async(client, prompt, api="chat", **options):
    reply = await create(client, api, prompt, **options)
    if options.get("stream"):
        return "".join([piece_of(api, event) async for event in reply])
    return text_of(api, reply)


def numbered():
    """A judge that never says the same thing twice."""
    numbers = count(1)
    return lambda request: f"reply {next(numbers)} to {request.prompt}"


def lines_in(folder):
    texts = (path.read_bytes() for path in sorted(folder.glob("*.jsonl")))
    return [json.loads(line) for text in texts for line in text.split(b"\n")[:-1]]
