import datetime
import gzip
import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cleanstage.errors import InputError
from cleanstage.longcontext.contamination import index
from cleanstage.longcontext.contamination.overlap import KEPT_PER_TASK, overlap
from tests.support.commands import cleanstage, cleanstage_json, write_files

TRAIN = (
    "A train leaves the harbour at nine with forty crates of pears and loses three at every station "
    "so how many crates are left after the seventh stop"
)
CHINESE = "请把订单里损坏的台灯退款，然后写一张收据放进文件夹"
PNG = b"\x89PNG\r\n\x1a\n\0\0"
FILLER = "Nothing of interest stands on this line of the corpus.\n"


def task(name, prompt, **more):
    return {"id": name, "prompt": prompt, "checks": [{"reply": "last", "contains": "x"}], **more}


def search(folder, corpus, tasks=None, name="corpus.txt", **suite):
    tasks = tasks or [task("train", TRAIN), task("zh", CHINESE), task("short", "Cancel order o3.")]
    write_files(folder, {"suite.yaml": {"name": "s", "tasks": tasks, **suite}, name: corpus})
    return overlap(folder, [folder / name])


def found(result):
    return [(match.task, match.line, match.method) for match in result.matches]


def test_case_punctuation_width_and_line_breaks_hide_no_copy(tmp_path):
    copy = TRAIN.upper().replace(" AT ", ",\nat ").replace("PEARS", "ｐｅａｒｓ!")
    result = search(tmp_path, FILLER * 2 + "İstanbul: " + copy)
    assert found(result) == [("train", 3, "exact")]
    assert result.matches[0].passage.startswith("A TRAIN LEAVES")
    assert result.matches[0].passage.endswith("SEVENTH STOP")


def test_thirteen_words_in_a_row_match_and_twelve_do_not(tmp_path):
    assert found(search(tmp_path, " ".join(TRAIN.split()[5:18]))) == [("train", 1, "13-gram")]
    assert search(tmp_path, " ".join(TRAIN.split()[5:17])).ok


def test_a_copy_with_changed_words_is_found_by_containment(tmp_path):
    copy = TRAIN.replace("forty", "fifty").replace("station", "halt")
    assert found(search(tmp_path, copy)) == [("train", 1, "containment")]


def test_phrases_scattered_over_a_long_text_are_no_copy(tmp_path):
    words = TRAIN.split()
    assert search(tmp_path, (FILLER * 5).join(" ".join(words[at : at + 5]) + " " for at in range(24))).ok


def test_a_chance_phrase_before_a_copy_does_not_split_it(tmp_path):
    corpus = "crates of pears\n" + "pad " * 28 + "\n" + TRAIN.replace("seventh", "last")
    assert found(search(tmp_path, corpus)) == [("train", 3, "13-gram")]


def test_a_short_task_matches_only_as_a_whole_line(tmp_path):
    result = search(tmp_path, "They had to cancel order o3 twice.\nCANCEL order O3\n")
    assert found(result) == [("short", 2, "exact")]


def test_gzipped_jsonl_is_read_through_its_escapes(tmp_path):
    records = [{"text": "one\ntwo"}, {"chat": [{"content": "如下" + CHINESE}]}, {"q": "Cancel order o3"}]
    lines = [*map(json.dumps, records), json.dumps(TRAIN.replace(" ", "\n"))[:-1]]
    result = search(tmp_path, gzip.compress("\n".join(lines).encode()), name="corpus.jsonl.gz")
    assert sorted(found(result)) == [("short", 3, "exact"), ("train", 4, "exact"), ("zh", 2, "exact")]


def test_a_template_that_tasks_share_is_no_match_but_a_whole_task_is(tmp_path):
    tasks = [task(f"t{n}", f"{TRAIN} when it rains on day {n}") for n in range(5)]
    assert search(tmp_path, f"{TRAIN} when it rains on day 77", tasks).ok
    assert found(search(tmp_path, f"{TRAIN} when it rains on day 3", tasks)) == [("t3", 1, "exact")]


def test_altered_copies_in_a_row_are_each_found_on_their_own_line(tmp_path):
    copy = TRAIN.replace("forty", "fifty").replace("station", "halt")
    assert found(search(tmp_path, f"{copy}\n" * 5)) == [("train", n, "containment") for n in range(1, 6)]


def test_thirteen_words_are_found_where_a_long_task_is_parted(tmp_path):
    words = [f"w{n}" for n in range(600)]
    corpus = (FILLER * 60).join(" ".join(words[at : at + 13]) + " " for at in (287, 288, 294, 299, 300, 587))
    assert search(tmp_path, corpus, [task("long", " ".join(words))]).counts == {"long": 6}


def test_half_an_emoji_in_a_passage_can_be_printed(tmp_path):
    result = search(tmp_path, json.dumps(TRAIN.replace("pears", "pears \ud83d")), name="corpus.jsonl")
    assert "pears ? and" in result.model_dump_json()


def test_one_phrase_over_and_over_is_not_read_word_by_word(tmp_path, monkeypatch):
    compared = []
    monkeypatch.setattr(index, "_compare", lambda *asked: compared.append(asked))
    assert search(tmp_path, "0 " * 1000, [task("matrix", f"{TRAIN} 0 0 0 0")]).ok
    assert compared == []


@settings(deadline=None)
@given(st.lists(st.tuples(st.integers(0, 4), st.integers(1, 3))), st.integers(1, 9))
def test_different_values_in_a_window_are_counted_as_a_set_counts_them(steps, window):
    values, gaps = np.array(steps, dtype=np.int64).reshape(-1, 2).T
    places = np.cumsum(gaps)
    counted = index._different_ahead(values, places, np.full(len(steps), window))
    assert counted.tolist() == [len(set(values[(at <= places) & (places < at + window)])) for at in places]


@pytest.mark.parametrize("pad", ["pad ", "İİİ "])
@pytest.mark.parametrize("gap", ["\n", " "])
def test_copies_across_blocks_are_each_counted_once(tmp_path, monkeypatch, gap, pad):
    monkeypatch.setattr("cleanstage.longcontext.contamination.corpus.BLOCK", 700)
    monkeypatch.setattr("cleanstage.longcontext.contamination.corpus.LOOK_AHEAD", 400)
    result = search(tmp_path, "".join(f"{pad * n}{TRAIN}{gap}" for n in range(60)))
    assert result.counts == {"train": 60}
    lines = range(1, KEPT_PER_TASK + 1) if gap == "\n" else [1] * KEPT_PER_TASK
    assert found(result) == [("train", line, "exact") for line in lines]


def test_the_suite_s_own_prompts_seeds_and_holdout_are_searched(tmp_path):
    write_files(tmp_path, {"seed/examples.md": CHINESE, "seed/logo.png": b"\0\1"})
    tasks = [task("dev", TRAIN + " today"), task("held", TRAIN, holdout=True), task("zh", CHINESE)]
    result = search(tmp_path, FILLER, tasks, system=f"An example: {CHINESE}", world={"files": "seed"})
    assert [(match.task, match.source) for match in result.matches] == [
        ("zh", "the system prompt"),
        ("held", "task dev, which is not held out"),
        ("zh", str(tmp_path / "seed/examples.md")),
    ]
    assert not result.warnings


def test_tasks_older_than_the_cutoff_are_warned_of(tmp_path):
    search(tmp_path, "", [task("old", TRAIN, date="2023-01-05"), task("new", CHINESE, date="2025-01-05")])
    [warning] = overlap(tmp_path, cutoff=datetime.date(2024, 6, 1)).warnings
    assert "Task old is dated 2023-01-05" in warning


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("cut.txt.gz", gzip.compress(FILLER.encode())[:-9], "cannot read it"),
        ("part.parquet", b"PAR1\0\0" + TRAIN.encode(), "not Unicode text"),
        ("odd.txt", TRAIN.encode("utf-16")[:-1], "not Unicode text"),
    ],
    ids=["cut", "binary", "cut utf-16"],
)
def test_a_corpus_that_cannot_be_read_is_never_reported_as_searched(tmp_path, name, content, cause):
    with pytest.raises(InputError, match=cause):
        search(tmp_path, content, name=name)


def test_the_command_exits_1_on_a_match_and_never_says_clean(tmp_path):
    search(tmp_path, FILLER)
    done = cleanstage("overlap", tmp_path, tmp_path / "corpus.txt")
    assert done.returncode == 0
    assert "No overlap found in these files" in done.stdout
    search(tmp_path, TRAIN)
    assert cleanstage_json("overlap", tmp_path, tmp_path / "corpus.txt", code=1)["counts"] == {"train": 1}


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-be", "utf-32"])
def test_every_unicode_encoding_is_searched(tmp_path, encoding):
    packed = gzip.compress(f"{FILLER}{CHINESE}".encode(encoding))
    assert found(search(tmp_path, packed, name="corpus.txt.gz")) == [("zh", 2, "exact")]


def test_json_within_json_is_read_through_all_its_escapes(tmp_path):
    formula = r"Work out \frac{a}{b} \times \theta for \beta when \nu is \tau"
    tasks = [task("zh", CHINESE), task("tex", formula), task("train", TRAIN)]
    arguments = json.dumps({"q": CHINESE, "more": json.dumps([TRAIN.replace(" ", "\n"), formula])}, indent=1)
    lines = [{"arguments": arguments}, {"text": formula}, {"text": f"I call {json.dumps(CHINESE)}"}]
    result = search(tmp_path, "\n".join(map(json.dumps, lines)), tasks, name="corpus.jsonl")
    assert result.counts == {"zh": 2, "tex": 2, "train": 1}
    assert {match.method for match in result.matches} == {"exact"}
    assert found(search(tmp_path, json.dumps(CHINESE), name="server.log")) == [("zh", 1, "exact")]


def test_a_run_of_chinese_takes_twice_as_many_characters(tmp_path):
    prompt = "".join(map(chr, range(0x4E00, 0x4E00 + 80)))
    assert search(tmp_path, prompt[9:34], [task("zh", prompt)]).ok
    assert found(search(tmp_path, prompt[9:35], [task("zh", prompt)])) == [("zh", 1, "13-gram")]


def test_a_corpus_s_links_are_followed_once(tmp_path):
    search(tmp_path, "")
    write_files(tmp_path, {"corpus/a.txt": FILLER, "elsewhere/b.txt": TRAIN})
    (tmp_path / "corpus/more").symlink_to(tmp_path / "elsewhere")
    (tmp_path / "corpus/again").symlink_to(tmp_path / "corpus")
    assert overlap(tmp_path, [tmp_path / "corpus"]).counts == {"train": 1}


def test_text_that_could_not_be_searched_makes_the_result_inconclusive(tmp_path):
    search(tmp_path, "")
    files = {"pictures/logo.png": PNG, "mixed/logo.png": PNG, "mixed/a.txt": FILLER + "\ufffd"}
    write_files(tmp_path, files)
    assert overlap(tmp_path, [tmp_path / "mixed"]).ok
    write_files(tmp_path, {"mixed/more.zip": b"PK\3\4\0", "mixed/old.txt": CHINESE.encode("gbk")})
    result = cleanstage_json("overlap", tmp_path, tmp_path / "mixed", code=4)
    assert result["unsearched"] == [f"{tmp_path}/mixed/more.zip", f"{tmp_path}/mixed/old.txt"]
    assert not result["ok"]
    for name, cause in (("pictures", "holds no text"), ("absent", "no such file")):
        with pytest.raises(InputError, match=cause):
            overlap(tmp_path, [tmp_path / name])


@pytest.mark.parametrize(
    "content",
    [gzip.compress(FILLER.encode())[:-9], gzip.compress(b"")[:10] + b"\xff" * 20, b"plain"],
    ids=["cut", "garbled", "not gzip"],
)
def test_a_damaged_file_in_a_seed_is_named_and_the_rest_is_searched(tmp_path, content):
    write_files(tmp_path, {"seed/a.log.gz": content, "seed/b.png": b"\0", "seed/c.txt": TRAIN})
    result = search(tmp_path, TRAIN, world={"files": "seed"})
    assert [match.source for match in result.matches] == [f"{tmp_path}/seed/c.txt", f"{tmp_path}/corpus.txt"]
    [warning] = result.warnings
    assert warning.startswith(f"{tmp_path}/seed/a.log.gz was not searched to its end: cannot read it")
