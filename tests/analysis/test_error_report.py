import html
import re
from pathlib import Path

import sacrebleu

from t2t_repro.bin import t2t_bleu

ATTACK = "<script>alert('$body')</script> & ${x}"
TEXTS = {
    "news.en": ["It costs 45 pounds now.", f"We read {ATTACK} and then went home to rest a while."],
    "ref.de": ["Es kostet jetzt 45 Pfund.", f"Wir lasen {ATTACK} und gingen dann heim."],
    "old<b>.de": ["Es kostet jetzt 45 Pfund.", "Wir gingen."],
    "new.de": ["Es kostet jetzt 54 Pfund.", f"Wir lasen {ATTACK} und gingen dann heim."],
}
FLAGS = ["--source=news.en", "--translation=new.de", "--reference=ref.de"]


def write_texts():
    for name, lines in TEXTS.items():
        Path(name).write_text("\n".join(lines), "utf-8")


def test_the_page_has_its_four_parts_and_text_stays_text(call):
    write_texts()
    result = call(t2t_bleu, *FLAGS, "--baseline=old<b>.de", "--report=page.html")
    assert result.out == call(t2t_bleu, *FLAGS[1:], "--baseline=old<b>.de").out
    page = Path("page.html").read_text("utf-8")
    assert (html.escape(ATTACK) in page, "<script" in page, "<b>" in page) == (True, False, False)
    parts = dict(re.findall(r"<h2>(.*?)</h2>(.*?)(?=<h2>|$)", page, re.S))
    short = sacrebleu.corpus_bleu(TEXTS["new.de"][:1], [TEXTS["ref.de"][:1]]).score
    assert f"<td>0 to 9</td><td>1</td><td>100.0</td><td>{short:.1f}</td>" in parts["By length"]
    # Of the 14 words that occur once, the old has 7, and the new all but one.
    assert (
        f"<td>1</td><td>14</td><td>{200 / 3:.1f}</td><td>{2600 / 27:.1f}"
        in parts["By word frequency"]
    )
    assert re.findall("Line (.)", parts["Gained most"] + parts["Lost most"]) == ["2", "1"]
    assert "<td>number</td><td>0</td><td>1</td>" in parts["Failed checks"]


def test_it_needs_no_baseline_and_overwrites_no_input(call):
    write_texts()
    assert call(t2t_bleu, *FLAGS, "--report=page.html").status == 0
    assert "Lowest scores" in Path("page.html").read_text("utf-8")
    assert "would overwrite" in call(t2t_bleu, *FLAGS, "--report=ref.de").refusal()
    assert "go together" in call(t2t_bleu, *FLAGS).refusal()
    Path("news.en").write_text("One line.")
    assert "has 1 line but" in call(t2t_bleu, *FLAGS, "--report=other.html").refusal()
