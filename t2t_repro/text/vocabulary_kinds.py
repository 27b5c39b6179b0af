"""Reading a vocabulary's file, of the kind that was recorded with it."""

from t2t_repro.base.errors import UserError
from t2t_repro.text.mapped import MappedVocabulary
from t2t_repro.text.subwords import SentencePieceVocabulary
from t2t_repro.text.t2t_subwords import SubwordVocabulary
from t2t_repro.text.vocabulary import Vocabulary


def load_vocabulary(kind: str, content: bytes) -> Vocabulary:
    for known in (SentencePieceVocabulary, SubwordVocabulary, MappedVocabulary):
        if kind == known.kind:
            return known(content)
    raise UserError(f"a vocabulary of the kind {kind!r:.40} needs a later t2t-repro.")


def sentencepiece_models(vocabulary: Vocabulary) -> dict[str, bytes]:
    """The `source`'s and the `target`'s, if it has any."""
    if isinstance(vocabulary, MappedVocabulary):
        return {"source": vocabulary.source.model, "target": vocabulary.target.model}
    sides = () if vocabulary.kind == "subwords" else ("source", "target")
    return dict.fromkeys(sides, vocabulary.to_bytes())
