"""The page that `label` writes, in a real browser."""

from judgetape import Study
from tests.support.studies import SIMULATED, pairs, write_study

HOSTILE = '=HYPERLINK("x"), </script><img src=x onerror="console.log(1)"> {script} é\n\u202e'


def test_labels_outlast_a_reload_and_are_saved_as_the_sheet(cli, tmp_path, watched_tab):
    tab, complaints, requests = watched_tab
    rows = pairs(20, gold=None, context=[{"role": "<b>user", "content": HOSTILE}], answer_a=HOSTILE)
    study = write_study(tmp_path, SIMULATED, rows, protocols=["standard"])
    cli("record", study)
    page = tmp_path / "labels.html"

    def label(count):
        for _ in range(count):
            left = tab.locator("#pair > :nth-child(2)").inner_text()
            tab.keyboard.press("ArrowRight" if "onerror=" in left else "ArrowLeft")

    cli("label", study, "-n", 12, "-o", page)
    tab.goto(page.as_uri())
    for key in "ntb":  # Nothing can be skipped, and a slip can be put right.
        tab.keyboard.press(key)
    label(10)
    cli("label", study, "-n", 15, "-o", page)
    tab.reload()
    assert tab.inner_text("#place") == "Pair 11 of 15 · 10 labelled"
    assert tab.locator("#pair img, #pair b b").count() == 0
    label(5)
    with tab.expect_download() as saving:
        tab.keyboard.press("s")
    saving.value.save_as(tmp_path / saving.value.suggested_filename)
    assert (complaints, {url for url in requests if url.startswith("http")}) == ([], set())

    cli("label", study, "-n", 15, "-o", tmp_path / "blank.csv")
    saved = (tmp_path / "labels.csv").read_bytes()
    assert (
        saved.replace(b",left\n", b",\n").replace(b",right\n", b",\n")
        == (tmp_path / "blank.csv").read_bytes()
    )
    assert b',"=' not in saved
    write_study(tmp_path, SIMULATED, rows, protocols=["standard"], labels=["labels.csv"])
    labelled = [row for row in Study.load(study).replay().rows if row.gold]
    assert [(row.gold.value, row.random_label) for row in labelled] == [("B", True)] * 30
