"""A data set's files from the Hugging Face hub, through its client and cache."""

from pathlib import Path

from judgetape.core.errors import InputError
from judgetape.core.text import shortened


def download(
    repository: str, names: tuple[str, ...], revision: str | None
) -> tuple[list[Path], str]:
    """The files in the local cache, and the one commit that they all come from."""
    import httpx2

    by_hand = f"download {', '.join(names)} from {repository} and name each with --from"
    try:
        from huggingface_hub import hf_hub_download
    except ImportError:
        raise InputError(
            f"Downloading needs one more package: pip install huggingface-hub\nOr {by_hand}."
        ) from None
    paths = []
    for name in names:
        try:
            path = Path(hf_hub_download(repository, name, repo_type="dataset", revision=revision))
        # The client's transfer back end reports its failures as RuntimeError.
        except (OSError, ValueError, RuntimeError, httpx2.HTTPError) as error:
            cause = shortened(" ".join(str(error).split()), 240)
            raise InputError(
                f"{repository}: cannot download {name}: {cause}\n"
                f"Check the connection and --revision, or {by_hand}."
            ) from None
        # The cache keeps a file as snapshots/COMMIT/NAME.
        revision = path.parents[name.count("/")].name
        paths.append(path)
    return paths, str(revision)
