"""The functions behind `functions.toml`. They are frozen with its cassette."""

import zlib


def length(context, answer):
    return len(answer)


def ask(messages, schema):
    number = zlib.crc32(messages[-1]["content"].encode())
    return ("The first. [[A]]", "The second. [[B]]", "Even. [[tie]]", "Hard to say.")[number % 4]
