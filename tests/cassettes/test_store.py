import pytest

from judgetape import InputError
from judgetape.cassettes.recording import Provenance, Response, new_recording
from judgetape.cassettes.store import Cassette
from judgetape.cassettes.tidy import finish, tidy
from judgetape.core.judgment import JudgmentKey


def call(judge="j", protocol="p", comparison="q", body=None):
    key = JudgmentKey(judge, protocol, "d", comparison, "AB", 1)
    response = Response(200, body or {"said": f"{judge} {protocol} {comparison}"})
    return new_recording(key, "decide", 1, b"{}", response, Provenance())


def store(folder, *calls):
    with Cassette(folder) as cassette:
        for each in calls:
            cassette.append(each)
    finish(folder)


def said_in(folder):
    with Cassette(folder) as cassette:
        return sorted(entry.read().response.body["said"] for entry in cassette)


def files_in(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.is_file()}


@pytest.mark.parametrize("compress", [False, True])
def test_recording_only_adds_files(tmp_path, compress):
    store(tmp_path, call(comparison="1"))
    tidy(tmp_path, compress)
    (tmp_path / "mine.jsonl").write_text("\n")
    before = files_in(tmp_path)
    store(tmp_path, call(comparison="0"), call(comparison="2"))
    after = files_in(tmp_path)
    assert before.items() < after.items()
    assert [name.endswith(".zst") for name in after.keys() - before.keys()] == [compress]
    assert said_in(tmp_path) == ["j p 0", "j p 1", "j p 2"]


@pytest.mark.parametrize("compress", [False, True])
def test_280_files_need_few_descriptors(tmp_path, monkeypatch, compress):
    resource = pytest.importorskip("resource")
    monkeypatch.setattr("os.fsync", lambda descriptor: None)
    names = [(f"j{judge}", f"p{protocol}") for judge in range(40) for protocol in range(7)]
    before = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (256, before[1]))
    try:
        store(tmp_path, *(call(*name) for name in names))
        tidy(tmp_path, compress)
        store(tmp_path, *(call(*name, "r") for name in names))
        said = said_in(tmp_path)
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, before)
    assert len(files_in(tmp_path)) == 560
    assert said == sorted(f"{judge} {protocol} {q}" for judge, protocol in names for q in "qr")


def test_half_a_character_is_stored_and_two_halves_are_joined(tmp_path):
    store(tmp_path, call(body={"said": "a\ud83d b \ud83d" + "\ude00 \ude00"}))
    assert said_in(tmp_path) == ["a\ufffd b 😀 \ufffd"]


def test_conflict_markers_are_named_and_tidy_mends_them(cli, tmp_path):
    store(tmp_path, *(call(comparison=name) for name in "abc"))
    (path,) = tmp_path.glob("*.jsonl")
    base, ours, theirs = path.read_text().splitlines(keepends=True)
    path.write_text(f"{base}<<<<<<<< HEAD:a\n{ours}||||||| old\n=======\n{theirs}>>>>>>> other\n")
    with pytest.raises(InputError, match=r"line 2: holds git's conflict markers.*cassette tidy"):
        said_in(tmp_path)
    cli("cassette", "tidy", tmp_path)
    assert said_in(tmp_path) == ["j p a", "j p b", "j p c"]
