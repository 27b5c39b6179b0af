import json
import math
import random
import sys
from pathlib import Path

import pytest
import sacrebleu

from t2t_repro.bin import t2t_bleu
from t2t_repro.metrics import bleu
from t2t_repro.metrics.bleu import BLEU, paper_tokens, sacrebleu_score


def test_a_real_system_gets_its_published_score(call, shared_data):
    folder = shared_data / "wmt14/scored"
    flags = ["--translation", folder / "output.de", "--reference", folder / "reference.de"]
    scores = json.loads(call(t2t_bleu, *flags, "--json").out)
    assert scores["sacrebleu"] == pytest.approx(29.8241, abs=1e-4)
    assert scores["signature"].startswith("nrefs:1|case:mixed|eff:no|tok:13a|smooth:exp|")
    assert list(scores) == ["sacrebleu", "signature", "chrf", "paper_bleu"]


def test_the_papers_tokens_have_ascii_quotes_and_split_compounds():
    expected = '" Das E ##AT##-##AT## Auto " kostet 3,5 Mio. - oder ?'
    assert paper_tokens("„Das E-Auto“ kostet 3,5 Mio. - oder?", "de") == expected


def test_the_papers_method_counts_the_parts_of_a_compound():
    translation, reference = ["Er fährt ein Hybrid-Auto"], ["Er fährt ein Hybrid-Rad"]
    by_hand = 100 * math.prod([5 / 6, 4 / 5, 3 / 4, 2 / 3]) ** 0.25
    assert BLEU.details(translation, reference, "de", None)["paper_bleu"] == pytest.approx(by_hand)
    assert sacrebleu_score(translation, reference)[0] < by_hand


def test_the_command_labels_its_scores(call):
    Path("text").write_text("Zwei Hunde spielen im Schnee.\n")
    lines = call(t2t_bleu, "--translation=text", "--reference=text").out.splitlines()
    assert lines[3:] == ["BLEU_uncased = 100.00", "BLEU_cased = 100.00"]
    assert [line[:18].split() for line in lines[:3]] == [
        ["sacreBLEU", "100.00"],
        ["chrF", "100.00"],
        ["paper", "BLEU", "100.00"],
    ]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--translation=one"], "both --translation and --reference"),
        (["--translation=one", "--reference=absent"], "absent: No such file"),
        (["--translation=one", "--reference=empty"], "one has 1 line but empty has 0"),
        (["--translation=empty", "--reference=empty"], "nothing to score"),
    ],
)
def test_files_that_cannot_be_scored_are_refused(call, flags, message):
    Path("one").write_text("a\n")
    Path("empty").touch()
    assert message in call(t2t_bleu, *flags).refusal()


CHINESE = ["我们明天早上坐火车去北京。", "他把那本新书放在桌子上了。"]
TRANSLATED = ["我们明天晚上坐火车去北京。", "他把这本新书放在桌子上了。"]
JAPANESE = ["私たちは明日の朝、電車で東京へ行きます。", "彼は新しい本を机の上に置きました。"]
THAI = ["พรุ่งนี้เช้าเราจะนั่งรถไฟไปเชียงใหม่", "เขาวางหนังสือเล่มใหม่ไว้บนโต๊ะ"]


@pytest.fixture
def score(call):
    def score(translations, *references, flags=()):
        for number, lines in enumerate([translations, *references]):
            Path(f"{number}").write_text("".join(f"{line}\n" for line in lines), "utf-8")
        files = [f"--reference={number + 1}" for number in range(len(references))]
        return call(t2t_bleu, "--translation=0", *files, "--json", *flags)

    return score


@pytest.fixture
def without_mecab(monkeypatch):
    for module in ("MeCab", "mecab_ko"):
        monkeypatch.setitem(sys.modules, module, None)


@pytest.mark.parametrize("language", ["zh", "zh-TW", "cmn_Hans", "Chinese", "de"])
def test_chinese_gets_sacrebleus_own_tokeniser_named_or_not(score, language):
    scores = json.loads(score(TRANSLATED, CHINESE, flags=[f"--language={language}"]).out)
    by_hand = 100 * math.prod([24 / 26, 20 / 24, 16 / 22, 13 / 20]) ** 0.25
    assert scores["sacrebleu"] == scores["paper_bleu"] == pytest.approx(by_hand)
    assert "|tok:zh|" in scores["signature"]
    assert BLEU.score(TRANSLATED, CHINESE, language) == (pytest.approx(by_hand), "tok:zh")


@pytest.mark.usefixtures("without_mecab")
@pytest.mark.parametrize(
    ("lines", "language", "extra"),
    [
        (JAPANESE, "ja", "ja"),
        (JAPANESE, "de", "ja"),
        (THAI, "de", ""),
        (["집에 갑니다"], "ko", "ko"),
    ],
)
def test_without_a_tokeniser_characters_count_and_the_extra_is_named(score, lines, language, extra):
    result = score(lines, lines, flags=[f"--language={language}"])
    assert json.loads(result.out)["sacrebleu"] == pytest.approx(100)
    assert "|tok:char|" in result.out
    assert (f"pip install 'sacrebleu[{extra}]'" in result.err) == bool(extra)


@pytest.mark.usefixtures("without_mecab")
def test_a_tokeniser_can_be_chosen_and_segmented_text_keeps_its_words(score):
    assert "|tok:intl|" in score(CHINESE, CHINESE, flags=["--tokenize=intl"]).out
    assert "|tok:13a|" in score(*[["我们 明天 早上 坐 火车 去 北京"]] * 2).out
    assert "sacrebleu[ja]" in score(CHINESE, CHINESE, flags=["--tokenize=ja-mecab"]).refusal()
    assert "Did you mean char?" in score(CHINESE, CHINESE, flags=["--tokenize=chars"]).refusal()


@pytest.mark.parametrize(
    ("text", "expected"),
    [("5-1-Sieg", "5 @ 1-Sieg"), ("Nord-Süd-Bahn", "Nord @ Süd @ Bahn"), ("a-ü-b", "a @ ü @ b")],
)
def test_hyphens_split_as_in_the_authors_perl(text, expected):
    assert paper_tokens(text, "de") == expected.replace("@", "##AT##-##AT##")


def test_several_references_in_chunks_score_as_sacrebleu_does_at_once(score, monkeypatch):
    monkeypatch.setattr(bleu, "CHUNK_LINES", 7)
    rng = random.Random(0)
    translations, *references = (
        [" ".join(rng.choices("abcd", k=rng.randrange(12))) for _ in range(50)] for _ in range(4)
    )
    scores = json.loads(score(translations, *references).out)
    assert scores["sacrebleu"] == sacrebleu.corpus_bleu(translations, references).score > 10
    assert scores["chrf"] == sacrebleu.corpus_chrf(translations, references).score
    assert scores["signature"].startswith("nrefs:3|")
    refusal = score(translations, references[0], references[1][:40]).refusal()
    assert "0 has 50 lines but 2 has 40" in refusal
