"""Error analysis: one page on where a translation goes wrong, and how it differs from another."""

import bisect
import functools
import html
import itertools
import string
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from importlib import resources
from pathlib import Path
from typing import NamedTuple

import sacrebleu

from t2t_repro.config import DecodeHParams
from t2t_repro.data.readers import labels
from t2t_repro.data.readers.aligned import language_suffix
from t2t_repro.inference.checks import CHECKS, Draft
from t2t_repro.inference.requests import Request
from t2t_repro.metrics import Texts
from t2t_repro.metrics.bleu import choose_tokenizer
from t2t_repro.metrics.overlap import words_of
from t2t_repro.tasks.translation import Task
from t2t_repro.text.files import File
from t2t_repro.text.vocabulary import Prompt

LENGTHS = (0, 10, 20, 30, 40, 60)  # words in the source, at which each group begins
FREQUENCIES = (1, 2, 3, 5, 10, 100)  # in the first reference
SENTENCES_SHOWN, FAULTS_SHOWN = 10, 5
LONGEST_CHECKED = 5000  # characters


class System(NamedTuple):
    name: str
    outputs: Texts


class Markup(str):
    """HTML. Any other string is text, and is escaped on its way into that."""


def language_of(file: Path, lines: Texts) -> str:
    """By the file's suffix, or else by its text."""
    import py3langid

    named = labels.understand(language_suffix(File(file))).language
    return named or py3langid.classify(" ".join(lines[:200])[:10_000])[0]


class ErrorReport:
    """The last of the `systems` is the one of interest. One before it is its baseline."""

    def __init__(
        self,
        sources: Texts,
        systems: Sequence[System],
        references: Sequence[Texts],
        languages: tuple[str, str],
        tokenize: str | None,
    ) -> None:
        self._sources, self._systems, self._references = sources, systems, references
        self._languages, self._names = languages, ["Baseline", "Translation"][-len(systems) :]
        tokenize = tokenize or choose_tokenizer(languages[1], references[0])
        self._bleu, self._chrf = sacrebleu.BLEU(tokenize=tokenize, force=True), sacrebleu.CHRF()

    def page(self) -> str:
        parts = [*self._by_length(), *self._by_frequency(), *self._sentences(), *self._checks()]
        files = zip(self._names, self._systems, strict=True)
        about = "; ".join(f"{role.lower()}: {system.name}" for role, system in files)
        about = f"{len(self._sources):,} lines, {' to '.join(self._languages)}; {about}."
        template = resources.files(__package__).joinpath("page/errors.html").read_text("utf-8")
        return string.Template(template).substitute(body="\n".join([_tag("p", about), *parts]))

    def _by_length(self) -> Iterator[Markup]:
        groups = defaultdict(list)
        for row, source in enumerate(self._sources):
            groups[bisect.bisect(LENGTHS, len(words_of(source))) - 1].append(row)
        named = {_range(LENGTHS, group): groups[group] for group in sorted(groups)}
        rows = []
        for name, lines in (named | {"All": [*range(len(self._sources))]}).items():
            references = [[own[line] for line in lines] for own in self._references]
            outputs = ([system.outputs[line] for line in lines] for system in self._systems)
            scores = [self._bleu.corpus_score(own, references).score for own in outputs]
            rows.append((name, len(lines), scores))
        yield _tag("h2", "By length")
        yield _tag("p", f"sacreBLEU, {self._bleu.get_signature()}.")
        yield self._scores(["Words in the source", "Lines"], rows)

    def _by_frequency(self) -> Iterator[Markup]:
        wanted = [Counter(words_of(line)) for line in self._references[0]]
        counts = Counter(itertools.chain.from_iterable(own.elements() for own in wanted))

        def by_group(lines: Iterable[Counter[str]]) -> Counter[int]:
            words = itertools.chain.from_iterable(own.elements() for own in lines)
            return Counter(bisect.bisect(FREQUENCIES, counts[word]) - 1 for word in words)

        due, columns = by_group(wanted), []
        for system in self._systems:
            written = [Counter(words_of(line)) for line in system.outputs]
            right = by_group(own & theirs for own, theirs in zip(written, wanted, strict=True))
            found = by_group(written)
            columns.append(
                {group: 200 * right[group] / (found[group] + due[group]) for group in due}
            )
        yield _tag("h2", "By word frequency")
        yield _tag("p", "The F-measure of words, against those in the same line of the reference.")
        rows = [(_range(FREQUENCIES, g), due[g], [c[g] for c in columns]) for g in sorted(due)]
        yield self._scores(["Times in the reference", "Words"], rows)

    def _sentences(self) -> Iterator[Markup]:
        rows = list(zip(*self._references, strict=True))
        scores = [
            [self._chrf.sentence_score(*both).score for both in zip(own.outputs, rows, strict=True)]
            for own in self._systems
        ]
        has_baseline = len(scores) > 1
        gains = [own[-1] - own[0] * has_baseline for own in zip(*scores, strict=True)]
        said = [line for line, own in enumerate(rows) if "".join(own).strip()]
        order = sorted(said, key=gains.__getitem__)
        parts = {"Lowest scores": order}
        if has_baseline:
            parts = {"Gained most": [line for line in order[::-1] if gains[line] > 0]}
            parts["Lost most"] = [line for line in order if gains[line] < 0]
        for title, lines in parts.items():
            yield _tag("h2", title)
            for line in lines[:SENTENCES_SHOWN]:
                yield self._example(line, "chrF " + " to ".join(f"{s[line]:.1f}" for s in scores))
            if not lines:
                yield _tag("p", "No sentence did.")

    def _checks(self) -> Iterator[Markup]:
        faults = [self._faults(system.outputs) for system in self._systems]
        kinds = sorted({kind for own in faults for kind in own})
        yield _tag("h2", "Failed checks")
        if not kinds:
            yield _tag("p", "No line fails one.")
            return
        rows = ([kind, *(f"{len(own.get(kind, ())):,}" for own in faults)] for kind in kinds)
        yield _table(["Lines that fail", *self._names], rows)
        for kind, lines in sorted(faults[-1].items()):
            for line, message in itertools.islice(lines.items(), FAULTS_SHOWN):
                yield self._example(line, f"{kind}: {message}")

    def _faults(self, outputs: Texts) -> dict[str, dict[int, str]]:
        """By kind and line. These are the checks that need no model."""
        found, search = defaultdict[str, dict[int, str]](dict), DecodeHParams()
        for line, (source, output) in enumerate(zip(self._sources, outputs, strict=True)):
            if source.strip() and not output.strip():
                found["empty"][line] = "there is no translation"
            elif source.strip() and max(len(source), len(output)) <= LONGEST_CHECKED:
                draft = Draft(Request(source, search), self._languages, Prompt(), text=output)
                for name in Task.checks:
                    for message in itertools.islice(CHECKS[name].find(draft), 1):
                        found[CHECKS[name].kind or name][line] = message
        return found

    def _scores(self, heads: list[str], rows: Iterable[tuple[str, int, list[float]]]) -> Markup:
        gain = ["Gain"] * (len(self._names) > 1)
        cells = (
            [
                name,
                f"{count:,}",
                *map("{:.1f}".format, own),
                *(f"{own[-1] - own[0]:+.1f}" for _ in gain),
            ]
            for name, count, own in rows
        )
        return _table([*heads, *self._names, *gain], cells)

    def _example(self, line: int, remark: str) -> Markup:
        texts = {"Source": self._sources, "Reference": self._references[0]}
        texts |= zip(self._names, (system.outputs for system in self._systems), strict=True)
        items = (
            (_tag("dt", role), _tag('dd dir="auto"', own[line])) for role, own in texts.items()
        )
        return _tag(
            "section",
            _tag("h3", f"Line {line + 1:,}: {remark}"),
            _tag("dl", *itertools.chain(*items)),
        )


def _range(starts: Sequence[int], group: int) -> str:
    if group + 1 == len(starts):
        return f"{starts[group]} or more"
    first, last = starts[group], starts[group + 1] - 1
    return str(first) if first == last else f"{first} to {last}"


def _table(heads: Sequence[str], rows: Iterable[Sequence[str]]) -> Markup:
    body = (_tag("tr", *map(functools.partial(_tag, "td"), row)) for row in rows)
    return _tag("table", _tag("tr", *map(functools.partial(_tag, "th"), heads)), *body)


def _tag(opening: str, *content: str) -> Markup:
    inside = "".join(own if isinstance(own, Markup) else html.escape(own) for own in content)
    return Markup(f"<{opening}>{inside}</{opening.split()[0]}>")
