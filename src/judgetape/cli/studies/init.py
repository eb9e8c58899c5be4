import shlex
from pathlib import Path

import click

from judgetape.core.text import printable


@click.command()
@click.argument("folder", metavar="[DIR]", type=click.Path(path_type=Path), default=".")
@click.option("--paper", is_flag=True, help="The paper's whole study, with current models.")
def command(folder: Path, paper: bool) -> None:
    """Start a study, with a test and a CI workflow."""
    from judgetape import scaffold

    steps = [] if folder == Path() else [f"cd {shlex.quote(str(folder))}"]
    if paper:
        made = (
            f"Wrote {scaffold.write_replication(folder)}, and simulated.toml to try it with no key."
        )
        steps.append("pip install huggingface-hub  # or give `sample` files with --from")
        steps += [
            f"judgetape sample {name} -n {scaffold.PAPER_SAMPLE} -o data/{name}.jsonl"
            for name in scaffold.PAPER_DATASETS
        ]
        steps += [
            "judgetape record study.toml --limit 12  # a pilot, which sharpens the plan",
            "judgetape plan study.toml",
            "judgetape record study.toml",
            "judgetape replay study.toml --paper",
            "judgetape check study.toml --update",
        ]
    else:
        from judgetape.api.study import Study, definition_of

        path = scaffold.write_starter(folder)
        study = Study.load(path)
        study.record(progress=False)
        study.check(update=not definition_of(study).baseline.exists())
        made = f"Wrote {path}, with a simulated judge's cassette and baseline."
        steps += [
            "judgetape replay study.toml",
            "pytest",
            "# Then put your own data and judges in study.toml, and:",
            "judgetape record study.toml",
            "judgetape check study.toml --update",
        ]
    click.echo(printable("\n  ".join([f"{made}\nNext:", *steps])))
