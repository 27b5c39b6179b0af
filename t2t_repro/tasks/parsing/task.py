"""Parsing as a task: a line is a tokenised sentence, and a reference is its bracketed tree."""

import functools
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from t2t_repro.base.errors import UserError
from t2t_repro.config import DecodeHParams, HParams
from t2t_repro.tasks.parsing.evalb import F1
from t2t_repro.tasks.parsing.linearization import (
    SYMBOL,
    linearize,
    rebuild,
    roles,
    with_known_labels,
)
from t2t_repro.tasks.parsing.treebanks import parse_tree, parse_trees
from t2t_repro.tasks.parsing.trees import (
    as_the_model_reads,
    bracketed,
    clean,
    draw,
    split_words,
    tokenize,
)
from t2t_repro.tasks.translation import Task

if TYPE_CHECKING:
    from t2t_repro.model.transformer import Transformer
    from t2t_repro.search.beam_search import Constraint

MAX_DRAWN_BRACKETS = 500  # NLTK's time is worse than quadratic


class Parsing(Task):
    metric, metrics = F1, (F1,)
    checks = ()
    writes_trees = True
    max_line_length: int = 2048  # attention's memory is quadratic

    def source(self, line: str) -> str:
        return as_the_model_reads(line)

    def target(self, reference: str) -> str:
        return with_known_labels(linearize(clean(parse_tree(reference))), self.vocabulary)

    def check_target(self, reference: str, file: str, line: int) -> None:
        list(parse_trees([reference], file, first_line=line))

    def check_search(self, search: DecodeHParams) -> None:
        if search.constrained and search.no_repeat_ngram_size:
            raise UserError("no_repeat_ngram_size would forbid most trees. Leave it out.")
        if search.min_length or not search.length_ratio:
            raise UserError("a tree's length follows its sentence's. Leave out the fixed lengths.")
        super().check_search(search)

    def output(self, line: str, written: Sequence[str]) -> tuple[str, bool]:
        tree = rebuild(symbols := " ".join(written), split_words(line))
        return bracketed(tree), linearize(tree) != symbols

    def parts(self, source: str, ids: list[int], room: int) -> list[list[int]]:
        """In an evaluation, a line over the limit gets a flat tree, and so counts as a failure."""
        return [ids] if len(ids) < self.max_line_length else []

    def too_long(self, tokens: int, max_length: int) -> str:
        return f"the line has {tokens:,} tokens, and a sentence may have {self.max_line_length:,}"

    def check_source(self, line: str, place: str) -> None:
        [ids] = self.vocabulary.encode([self.source(line)])
        if len(ids) >= self.max_line_length:
            cause = self.too_long(len(ids) + 1, self.max_line_length)
            raise UserError(f"{place}: {cause}. Put each sentence on a line of its own.")

    def picture(self, output: str, is_mended: bool) -> str:
        if output.count("(") > MAX_DRAWN_BRACKETS:
            return f"(not drawn: over {MAX_DRAWN_BRACKETS} brackets)"
        return output and draw(output) + ("\n(repaired)" if is_mended else "")

    def symbol_labels(self) -> dict[int, str]:
        brackets = {"open": "(", "close": ")", "tag": ""}
        symbols = self.vocabulary.symbols.items()
        return {n: SYMBOL.sub(lambda s: brackets[s[1]] + s[2], symbol) for symbol, n in symbols}

    def tokenizer(self) -> Callable[[str], str]:
        return tokenize

    def model(self, hparams: HParams, **kwargs: Any) -> "Transformer":
        if not hparams.feed_next_word:
            return super().model(hparams, **kwargs)
        from t2t_repro.tasks.parsing.model import Transformer

        return Transformer(hparams, len(self.vocabulary), roles(self.vocabulary), **kwargs)

    def constraint(self) -> "Constraint":
        from t2t_repro.tasks.parsing.constraint import only_trees

        return functools.partial(only_trees, roles(self.vocabulary))
