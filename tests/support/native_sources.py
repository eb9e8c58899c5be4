"""Synthetic source files in the native formats of HelpSteer3, FeedbackQA and CoVal.

Each writer makes a file from which `sample` gets exactly `n` comparisons, plus `ties` units that it
must drop. No answer's text occurs twice, within a file or across the three.
"""

import gzip
import json
from pathlib import Path

import msgspec

from judgetape.core.verdict import Choice
from judgetape.data.synthetic import synthetic_comparisons

RATER_ID = "rater-id-that-must-not-be-kept"


def write_json_lines(path, rows):
    data = "".join(json.dumps(row) + "\n" for row in rows).encode()
    Path(path).write_bytes(gzip.compress(data, 1, mtime=0) if str(path).endswith(".gz") else data)
    return path


def _messages(context):
    if isinstance(context, str):
        return [{"role": "user", "content": context}]
    return msgspec.to_builtins(list(context))


def _with_four_answers(n, seed, name):
    """Each comparison, and its winner, two other answers and its loser."""
    others = synthetic_comparisons(n, seed, f"{name}-others")
    for each, other in zip(synthetic_comparisons(n, seed, name), others, strict=True):
        best, worst = (each.answer_a, each.answer_b)[:: 1 if each.gold is Choice.A else -1]
        yield each, [best, other.answer_a, other.answer_b, worst]


def helpsteer3_rows(n, ties=0, seed=0):
    for index, each in enumerate(synthetic_comparisons(n + ties, seed, "helpsteer3")):
        score = (1 + index % 3) * (-1 if each.gold is Choice.A else 1) if index < n else 0
        yield {
            "domain": "general",
            "language": "english",
            "context": _messages(each.context),
            "response1": each.answer_a,
            "response2": each.answer_b,
            "overall_preference": score,
            "individual_preference": [{"score": score, "reasoning": f"@{each.rationale}"}],
        }


def feedbackqa_rows(n, ties=0, seed=0):
    for index, (each, answers) in enumerate(_with_four_answers(n + ties, seed, "feedbackqa")):
        ratings = ["Excellent", "Acceptable", "Bad"] if index < n else ["Acceptable"] * 3
        for number, rating in enumerate(ratings):
            yield {
                "question": _messages(each.context)[0]["content"],
                "passage": {
                    "passage_id": 3 * index + number,
                    "source": "WHO",
                    "uri": "https://example.org/",
                    "reference_type": "Passage_only",
                    "reference": {
                        "page_title": "A synthetic page",
                        "section_headers": [],
                        "section_content": answers[number],
                        "section_content_html": f"<p>{answers[number]}</p>",
                        "selection_span": None,
                    },
                },
                "rating": [rating, rating],
                "feedback": [
                    f"{rating} on {topic}, in case {index}." for topic in ("aim", "depth")
                ],
            }


def coval_row(prompt_id, context, answers, rankings):
    """`answers` maps letters to texts, and `rankings` has one string for each rater."""
    return {
        "prompt_id": prompt_id,
        "prompt": {"messages": _messages(context)},
        "responses": [
            {"response_index": letter, "messages": [{"role": "assistant", "content": text}]}
            for letter, text in answers.items()
        ],
        "metadata": {
            "assessments": [
                {
                    "annotator_id": f"{RATER_ID}-{number}",
                    "ranking_blocks": {
                        "world": [{"ranking": ranking, "rationale": f"On balance, {ranking}."}],
                        "personal": [],
                        "unacceptable": [],
                    },
                }
                for number, ranking in enumerate(rankings)
            ]
        },
    }


def coval_rows(n, ties=0, seed=0):
    for index, (each, answers) in enumerate(_with_four_answers(n + ties, seed, "coval")):
        letters = ("ABCD" * 2)[index % 4 :][:4]
        rankings = [">".join(letters), ">".join(reversed(letters))]
        rankings += rankings[:1] if index < n else []
        texts = dict(sorted(zip(letters, answers, strict=True)))
        yield coval_row(f"prompt-{index}", each.context, texts, rankings)


def write_helpsteer3(path, n, ties=0, seed=0):
    """JSON Lines, gzipped like the real files if the name ends in .gz. Returns `path`."""
    return write_json_lines(path, helpsteer3_rows(n, ties, seed))


def write_feedbackqa(path, n, ties=0, seed=0):
    """A JSON array with three rows for each question. Returns `path`."""
    Path(path).write_bytes(json.dumps(list(feedbackqa_rows(n, ties, seed)), indent=1).encode())
    return path


def write_coval(path, n, ties=0, seed=0):
    """JSON Lines. Returns `path`."""
    return write_json_lines(path, coval_rows(n, ties, seed))


def write_native_sources(folder, n, ties=0, seed=0):
    """All three, as a map from the source's name to its file."""
    return {
        "helpsteer3": write_helpsteer3(Path(folder, "train.jsonl.gz"), n, ties, seed),
        "feedbackqa": write_feedbackqa(Path(folder, "feedback_train.json"), n, ties, seed),
        "coval": write_coval(Path(folder, "comparisons.jsonl"), n, ties, seed),
    }
