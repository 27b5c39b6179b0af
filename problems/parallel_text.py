"""Any parallel text, in the files that it came in."""

import dataclasses
import functools
import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from t2t_repro import registry
from t2t_repro.base import console
from t2t_repro.base.console import counted
from t2t_repro.base.errors import UserError
from t2t_repro.data import mixing
from t2t_repro.data.mixing import Share
from t2t_repro.data.problem import SPLITS, Split, TranslationProblem, direction_of
from t2t_repro.data.readers import formats, labels, language_columns, tables
from t2t_repro.data.readers.corpus import Corpus, Entry, Languages
from t2t_repro.data.readers.survey import (
    HELD_OUT,
    NO_LIMITS,
    TOO_LONG,
    WILD_RATIO,
    Limits,
    Survey,
    describe_overlap,
    describe_training,
    kept_pairs,
    read_held_out,
)
from t2t_repro.data.sources import digest_of
from t2t_repro.text.files import files_under
from t2t_repro.text.pairs import Pair

Tagged = tuple[Pair, str]
# Data that leaves out a pair for one of these has a folder of its own. See `Selection.strict`.
STRICT = {HELD_OUT, language_columns.OTHER_LANGUAGES, tables.SURPLUS}


class Part(NamedTuple):
    corpus: Corpus
    share: Share


@registry.register_problem
class ParallelText(TranslationProblem):
    """Your own text, from --train_files: two aligned files, TSV, CSV, xlsx, JSON Lines or TMX."""

    source_flags: tuple[str, ...] = (
        *("train_files", "dev_files", "test_files", "corpus_weights", "corpus_tags"),
        *("languages", "encoding", "max_words", "max_length_ratio"),
    )

    @functools.cached_property
    def languages(self) -> Languages:  # type: ignore[override]
        named = (part.corpus.languages for part in self._parts["train"] if part.corpus.languages)
        wanted = self._wanted
        if wanted and not "".join(wanted).isdecimal():
            return labels.languages_of(*wanted) or wanted
        return next(named, TranslationProblem.languages)

    def fingerprint(self, data_dir: Path, tmp_dir: Path) -> str:
        if not self.sources.train_files:
            raise UserError(
                f"{self.name} needs --train_files: two aligned files, as train.en,train.de, "
                "or one TSV, CSV, xlsx, JSON Lines or TMX file."
            )
        digests = {
            split: [
                digest_of(file for path in use for file in files_under(path))
                for use in self.sources.uses(f"{split}_files")
            ]
            for split in SPLITS
        }
        try:
            readings = [(c.layout, c.languages) for split in SPLITS for c, _ in self._parts[split]]
        except UserError:  # a new run meets it again, but one that has begun has its own data
            readings = []
        limits, flags = vars(self._limits), [self.sources.language_pair(), self.sources.encoding]
        mix = [[str(share.copies), share.tag] for share in self.sources.shares()]
        # What is held out depends on which side is the source.
        return json.dumps([digests, readings, limits, flags, self.reverse, *mix * self._is_mixed])

    def has_the_same_files(self, earlier: str, now: str) -> bool:
        (files, _, *flags), (same_files, _, *same_flags) = json.loads(earlier), json.loads(now)
        return (files, flags) == (same_files, same_flags)

    def leaves_pairs_out(self) -> bool:
        held_out = (corpus for split in SPLITS[1:] for corpus, _ in self._parts[split])
        objections = {entry.objection for corpus in held_out for entry in corpus.entries()}
        return not STRICT.isdisjoint([*objections, *self._survey.counts])

    def check_text(self) -> None:
        counts = self._survey.counts
        misfits = counts[TOO_LONG] + counts[WILD_RATIO]
        if self.task == "translation" and misfits > self._survey.kept + counts[HELD_OUT]:
            console.note("\n".join(describe_training(self._survey)))
            raise UserError(
                "the length filters would drop over half of the pairs. For summaries, labels or "
                "anything else that is not a translation, give --problem=text2text. Otherwise "
                "check that the sides are aligned, or raise --max_words or --max_length_ratio."
            )

    def generate_samples(self, data_dir: Path, tmp_dir: Path, split: Split) -> Iterator[Pair]:
        side = int(self.reverse)
        if split != "train":
            held_out = self._held_out if split == "dev" else []
            yield from (mixing.tagged(*both, side) for both in held_out or self._given[split][0])
            return
        keys = {self._survey.key(pair) for pair, _ in self._held_out} | self._survey.withheld
        for corpus, share in self._parts["train"]:
            pairs = kept_pairs([corpus], self._limits)
            unseen = (p for p in pairs if self._survey.key(p) not in keys) if keys else pairs
            yield from share.mixed(unseen, side)

    def corpus_tags(self) -> dict[str, list[str]]:
        wanted = None if self.languages == TranslationProblem.languages else self.languages
        tags = self._languages_by_tag(self._parts["train"], wanted)
        order = -1 if self.reverse else 1
        return {t: list((own or self.languages)[::order]) for t, own in tags.items() if any(tags)}

    def report(self) -> str:
        survey = self._survey
        lines = list(describe_training(survey))
        if self.task == "translation" and self.languages != TranslationProblem.languages:
            source, target = direction_of(self)
            lines.append(f"The model will translate from {source} to {target}. See --languages.")
            if unnamed := [corpus for corpus, _ in self._parts["train"] if not corpus.languages]:
                lines.append(
                    f"{unnamed[0].name} does not name its languages, so its first side is taken "
                    f"to be {self.languages[0]}. Check the first pairs above."
                )
        held_out, left = self._held_out, survey.left(holding_out=not self._parts["dev"])
        if not any(left):
            console.note("\n".join(lines))
            if survey.counts[HELD_OUT] and not survey.kept:
                raise UserError(
                    "every training pair has its source in --dev_files or --test_files. Give "
                    "other text there, or leave those flags out to hold out a share."
                )
            raise UserError(
                "every training pair was dropped, for the reasons above."
                if not survey.kept
                else "all pairs have the same source, so none can be held out. Add more text."
            )
        if held_out:
            removed = survey.kept - sum(left)
            lines.append(
                f"Held out for development: {counted(len(held_out), 'pair')}. "
                f"Left out for having the same sources: {removed - len(held_out):,}."
            )
        if len(parts := self._parts["train"]) > 1 or self._is_mixed:
            lines += mixing.describe([c.name for c, _ in parts], [s for _, s in parts], left)
        for _, description in self._given.values():
            lines += description
        dev, test = ([pair for pair, _ in pairs] for pairs, _ in self._given.values())
        return "\n".join([*lines, *describe_overlap(survey, dev, test)])

    @functools.cached_property
    def _limits(self) -> Limits:
        usual = Limits() if self.task == "translation" else NO_LIMITS
        ratio = self.sources.max_length_ratio or usual.max_length_ratio
        if ratio <= 1:
            raise UserError("--max_length_ratio is of the longer side: give a number above 1.")
        return Limits(self.sources.max_words or usual.max_words, float(ratio))

    @property
    def _wanted(self) -> Languages | None:
        return self.sources.language_pair()

    def _open(self, paths: Sequence[Path], wanted: Languages | None) -> list[Corpus]:
        return list(formats.open_corpora(paths, self.sources.encoding, wanted))

    @property
    def _is_mixed(self) -> bool:
        return any(share != Share() for share in self.sources.shares())

    @functools.cached_property
    def _parts(self) -> dict[Split, list[Part]]:
        """The first corpus that names its languages sets them for the rest."""
        wanted, shares = self._wanted, self.sources.shares()
        parts: dict[Split, list[Part]] = {split: [] for split in SPLITS}
        for use, share in zip(self.sources.uses("train_files"), shares, strict=True):
            corpora = formats.open_for_training(use, share.tag, wanted, self.reverse, self._open)
            parts["train"] += [Part(self._as_begun(corpus), share) for corpus in corpora]
            wanted = wanted or next((c.languages for c in corpora if c.languages), None)
        tags = self._languages_by_tag(parts["train"], wanted)
        for split in SPLITS[1:]:
            uses = self.sources.uses(f"{split}_files")
            preferred = formats.preferred_tags([share.tag for share in shares], len(uses))
            for use, tag in zip(uses, preferred, strict=True):
                choices = tags if any(tags) else {"": wanted}
                corpora, tag = formats.open_held_out(use, tag, choices, self._open)
                parts[split] += [Part(self._as_begun(corpus), Share(tag=tag)) for corpus in corpora]
                wanted = wanted or next((c.languages for c in corpora if c.languages), None)
        return parts

    def _as_begun(self, corpus: Corpus) -> Corpus:
        def entries() -> Iterator[Entry]:
            for entry in corpus.entries():
                is_kept = self.is_lenient and entry.objection in STRICT
                yield entry._replace(doubt=None, fault=None) if is_kept else entry

        return dataclasses.replace(corpus, entries=entries)

    def _languages_by_tag(
        self, parts: list[Part], wanted: Languages | None
    ) -> dict[str, Languages | None]:
        """Where files do not say, the tags do if they all name languages."""
        named = {share.tag: formats.named_by(share.tag, wanted, self.reverse) for _, share in parts}
        said = {
            share.tag: corpus.languages for corpus, share in reversed(parts) if corpus.languages
        }
        return {
            tag: said.get(tag) or (named[tag] if all(named.values()) else wanted) for tag in named
        }

    @functools.cached_property
    def _given(self) -> dict[Split, tuple[list[Tagged], list[str]]]:
        """The development and test pairs, each with their lines of the report."""
        given: dict[Split, tuple[list[Tagged], list[str]]] = {"dev": ([], []), "test": ([], [])}
        for split, (pairs, lines) in given.items():
            lines += [f"From --{split}_files:"] * bool(self._parts[split])
            for corpus, share in self._parts[split]:
                own, description = read_held_out(corpus, f"--{split}_files")
                pairs += [(pair, share.tag) for pair in own]
                lines += description
        return given

    @functools.cached_property
    def _held_out(self) -> list[Tagged]:
        """Of the training text, for development."""
        tags = [share.tag for _, share in self._parts["train"]]
        return [] if self._parts["dev"] else self._survey.held_out(tags)

    @functools.cached_property
    def _survey(self) -> Survey:
        given = [pair for pairs, _ in self._given.values() for pair, _ in pairs]
        key = registry.TASKS[self.task].source_key
        survey = Survey(self._limits, int(self.reverse), [] if self.is_lenient else given, key)
        with console.progress("Checking") as progress:
            for corpus, _ in self._parts["train"]:
                for count in survey.add(corpus):
                    progress(None, f"{count:,} pairs of {corpus.name}")
        return survey
