"""Drawing a sample of comparisons from a source's files, or from the Hugging Face hub."""

import hashlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from tempfile import SpooledTemporaryFile
from typing import Any

from msgspec.structs import replace

from judgetape.core import limits
from judgetape.core.errors import InputError
from judgetape.core.files import reading
from judgetape.core.seed import DEFAULT_SEED
from judgetape.core.text import counted, shortened
from judgetape.data.pool import DataSource, DrawnComparisons, Pool
from judgetape.tabular.rows import Row, read_rows
from judgetape.tabular.table_map import names_a_person


def _download(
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


def _file_hash(path: Path) -> str | None:
    if not path.is_file():
        return None  # A pipe can be read only once.
    with reading(path), path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def sample(
    source: DataSource,
    dataset: str,
    files: Sequence[Path] = (),
    n: int | None = None,
    seed: int = DEFAULT_SEED,
    revision: str | None = None,
    keep_ties: bool = False,
    keep_split: bool = False,
) -> DrawnComparisons:
    """Up to `n` comparisons from `files`, or else from the hub. They start any larger sample."""
    provenance: dict[str, Any] = {"seed": seed}
    if not files:
        if not source.hub_repository:
            raise InputError("This source is read from a file. Name it with --from FILE.")
        files, revision = _download(source.hub_repository, source.hub_files, revision)
        provenance["repository"] = source.hub_repository
    if revision:
        provenance["revision"] = revision
    columns: set[str] = set()

    def rows() -> Iterator[Row]:
        for path in files:
            for row in read_rows(path, source.columns):
                columns.update(row.cells)
                yield row

    try:
        with SpooledTemporaryFile(16 * limits.MB) as spool:
            pool = Pool(spool, source, seed, keep_ties, keep_split)
            for pair in source.pairs(rows(), seed):
                pool.add(pair)
            drawn = pool.draw(n)
    except OSError as error:
        raise InputError(
            f"Cannot write a temporary file: {error.strerror}. Set TMPDIR to a folder with room."
        ) from None
    if not drawn.usable:
        reasons = [f"{counted(k, source.unit)} dropped: {why}" for why, k in drawn.dropped.items()]
        raise InputError(
            f"{', '.join(map(str, files))}: gives no comparisons "
            f"({'; '.join(reasons) or 'it has no rows'}). Check the file and the options."
        )
    provenance["files"] = [
        {"name": path.name, "sha256": _file_hash(path)} for path in sorted(files)
    ]
    drawn.comparisons[:] = [
        replace(pair, dataset=dataset, metadata=pair.metadata | {"provenance": provenance})
        for pair in drawn.comparisons
    ]
    drawn.withheld.extend(filter(names_a_person, sorted(columns.difference(source.columns))))
    return drawn
