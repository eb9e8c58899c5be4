import os
import shlex
from pathlib import Path

import click

from judgetape.cli.studies.asking import say


@click.command()
@click.argument("folder", metavar="[DIR]", type=click.Path(path_type=Path), default=".")
@click.option(
    "--paper",
    is_flag=True,
    help="Write the whole study of the Evidence Lock paper instead, with current models.",
)
@click.option(
    "--data",
    type=click.Path(path_type=Path, dir_okay=False),
    help="Study the comparisons in this file, with one protocol of one call.",
)
def command(folder: Path, paper: bool, data: Path | None) -> None:
    """Start a study, with a test and a CI workflow.

    The study runs as it is, with a simulated judge. The workflow installs the judgetape that you
    have now. It is written at the top of the git repository that holds DIR, or else in DIR.

    \b
    Examples:
      judgetape init my-study
      judgetape init my-study --data pairs.jsonl
    """
    from judgetape import scaffold
    from judgetape.scaffold.origin import installed_origin

    steps = [] if folder == Path() else [f"cd {shlex.quote(str(folder))}"]
    if data and paper:
        raise click.UsageError("--paper has data of its own. Give it or --data.")
    if data:
        made = f"Wrote {scaffold.write_own_study(folder, data)}."
        if not data.resolve().is_relative_to(folder.resolve()):
            made += f" It reads a copy of {data}, in its folder data."
        steps += [
            "# Put your judge in study.toml, in place of the simulated one, and:",
            "judgetape record study.toml",
            "judgetape label study.toml -n 60 -o labels.csv  # if you need labels",
            "judgetape check study.toml --update",
        ]
    elif paper:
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
        from judgetape.cassettes.tidy import tidy

        path = scaffold.write_starter(folder)
        study = Study.load(path)
        is_new = not definition_of(study).cassette.exists()
        study.record(progress=False)
        # Simulated replies are not worth 4 MB of a repository. Real judges' files stay plain.
        if is_new:
            tidy(definition_of(study).cassette, compress=True)
        study.check(update=not definition_of(study).baseline.exists())
        made = f"Wrote {path}, with a simulated judge's cassette and baseline."
        steps += [
            "judgetape replay study.toml",
            "pytest",
            "# Then put your own data and judges in study.toml, and:",
            "judgetape record study.toml",
            "judgetape check study.toml --update",
        ]
    say("\n  ".join([f"{made}\nNext:", *steps]))
    workflow, _ = scaffold.workflow_of(folder)
    say(f"\nThe workflow for GitHub Actions is {os.path.relpath(workflow)}.")
    if installed_origin().is_local:
        click.echo(
            "It installs judgetape from a path on this machine, as you did. For a hosted\n"
            "runner, give its `pip install` line a git URL."
        )
