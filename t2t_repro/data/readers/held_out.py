"""A development or test set from the user's files: unfiltered, and with a report of what is odd."""

from t2t_repro.base.console import counted
from t2t_repro.base.errors import UserError
from t2t_repro.data.readers.corpus import Corpus, tidy
from t2t_repro.data.readers.report import describe_corpus
from t2t_repro.text.pairs import Pair


def read_held_out(corpus: Corpus, flag: str) -> tuple[list[Pair], list[str]]:
    read = [e for e in corpus.entries() if tidy(e.source) or tidy(e.target)]
    entries = [entry for entry in read if not entry.objection]
    pairs = [(tidy(e.source), tidy(e.target)) for e in entries if None not in e[1:3]]
    if not pairs:
        raise UserError(f"{flag}: {corpus.name} has no pairs.")
    lines = [describe_corpus(corpus, len(pairs))]
    for fault in dict.fromkeys(filter(None, (entry.objection for entry in read))):
        at = [entry.line for entry in read if entry.objection == fault]
        lines.append(f"Dropped, {fault}: {len(at):,}, from line {at[0]}.")
    if odd := [e.line for e in entries if not (tidy(e.source) and tidy(e.target))]:
        lines.append(
            f"warning: {counted(len(odd), 'pair')} with one side only, from line "
            f"{odd[0]}. Scores will count {len(odd) - len(entries) + len(pairs):,}."
        )
    return pairs, lines
