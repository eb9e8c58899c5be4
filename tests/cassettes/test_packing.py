import zstandard

from judgetape import Study
from tests.support.studies import SIMULATED, cassette_files, write_study


def test_a_packed_file_unpacks_in_one_call_to_the_plain_one(cli, tmp_path):
    study = write_study(tmp_path, SIMULATED)
    Study.load(study).record(progress=False)
    plain = {f"{path.name}.zst": path.read_bytes() for path in cassette_files(study)}
    cli("cassette", "tidy", study, "--compress")
    files = [path for path in (tmp_path / "cassette").iterdir() if path.is_file()]
    assert len(plain) == 4
    assert {path.name: zstandard.decompress(path.read_bytes()) for path in files} == plain
