"""JSON Lines: flat objects, Hugging Face's `translation` objects, or lists of two."""

import functools
import itertools
import json
import re
from collections.abc import Callable, Iterator
from typing import Any

from t2t_repro.base.errors import UserError
from t2t_repro.data.readers import labels, language_columns
from t2t_repro.data.readers.corpus import Corpus, Entry, Languages
from t2t_repro.data.readers.tables import MAX_COLUMNS, ROWS_SAMPLED
from t2t_repro.text.files import File
from t2t_repro.text.lines import read_lines
from t2t_repro.text.pairs import as_target

IDENTIFIER = re.compile(r"(^|[\W_])(?i:id|uuid|guid)$|[a-z](Id|ID)$")
SENTENCE = re.compile(r"( \S+){4}| .*[.!?]$")


def read_json_lines(
    file: File, encoding: str | None, wanted: Languages | None, lists: bool = False
) -> Corpus:
    """With `lists`, a source may be a list of its parts, and a target one of references."""
    records = functools.partial(_records, file, encoding)
    sample: list[dict[str, Any]] = [
        {key: _glimpse(value) for key, value in itertools.islice(record.items(), MAX_COLUMNS)}
        for _, record in itertools.islice(records(), ROWS_SAMPLED)
    ]
    # A whole record gives the keys' order.
    keys = list({key: None for record in sorted(sample, key=len, reverse=True) for key in record})
    texts = {k: [r[k] for r in sample if isinstance(r.get(k), str)] for k in keys}
    # "source" may hold the source's language, beside "text1".
    codes = [key for key in keys if texts[key] and language_columns.are_codes(texts[key])]
    sure = [key for key in codes if language_columns.are_unmistakable(texts[key])]
    pairs = [key for key in codes if language_columns.are_pairs(texts[key])]
    codes = [*filter(language_columns.HEADING.search, codes)] or pairs or sure * (len(sure) == 2)
    if len([key for key in keys if texts[key] and key not in codes and key.lower() != "id"]) < 2:
        codes = []
    source, target = _text_keys(sample, texts, codes, wanted, str(file))

    codes = [key for key in codes if key not in (source, target)]
    roles = [labels.understand(key).role for key in (source, target)]
    backwards = keys.index(source) > keys.index(target) if None in roles else roles[0] == "target"
    order = language_columns.in_order(codes) or range(len(codes) * (len(codes) <= 2))
    codes = [codes[place] for place in order][:: -1 if backwards else 1]

    def codes_of(record: dict[str, Any]) -> Languages:
        cells = [str(record.get(key) or "") for key in codes]
        return language_columns.of_row(cells, "".join(codes), backwards)

    def rows() -> Iterator[tuple[Entry, Languages]]:
        for line, record in records():
            left = _text(record.get(source), source, file, line, " ".join if lists else None)
            right = _text(record.get(target), target, file, line, as_target if lists else None)
            yield Entry(line, left, right), codes_of(record)

    layout = f"JSON Lines, keys {source!r:.40} and {target!r:.40}"
    corpus = Corpus(
        str(file), layout, labels.languages_of(source, target), lambda: (e for e, _ in rows())
    )
    return language_columns.by_codes(corpus, rows, map(codes_of, sample), wanted)


def first_keys(file: File, encoding: str | None) -> list[str]:
    return [key for _, record in itertools.islice(_records(file, encoding), 1) for key in record]


def _glimpse(value: object) -> object:
    """The start of a text, or of a list's first item."""
    if isinstance(value, list):
        return [item[:100] for item in value[:1] if isinstance(item, str)]
    return value[:100] if isinstance(value, str) else {} if isinstance(value, dict) else None


def _text_keys(
    sample: list[dict[str, Any]],
    texts: dict[str, list[str]],
    codes: list[str],
    wanted: Languages | None,
    name: str,
) -> tuple[str, str]:
    """Keys that the user names, or that name themselves, are taken even if they hold no text."""
    with_text = [key for key in texts if texts[key] and key not in codes]
    nested = [key for key in texts if any(isinstance(r.get(key), list | dict) for r in sample)]
    keys = list(texts)
    if wanted and all(labels.understand(own).language for own in wanted):  # `id` may be a number
        keys = [key for key in keys if texts[key] or key in nested]
    only_labels = wanted and len(keys) == 2 and labels.find(keys, wanted) == (None, None)
    if wanted and not only_labels and (places := labels.as_named(keys, wanted, name)):
        source, target = (keys[place] for place in places)
        if not {source, target} <= {*codes}:
            return source, target
    for among in (with_text, [key for key in keys if key in with_text or key in nested]):
        if places := labels.choose(among, wanted, name):
            return among[places[0]], among[places[1]]
    if not with_text:
        raise UserError(f"{name} has no record with text in it.")
    prose = [key for key in with_text if not IDENTIFIER.search(key)]
    lists = (record.get(key) for record in sample for key in nested)
    if len(prose) != 2 or any(
        isinstance(own, list) and SENTENCE.search("".join(own)) for own in lists
    ):
        raise labels.choice_needed(name, [*with_text, *nested], wanted)
    is_turned = wanted and any(
        place == 1 - side for side, place in enumerate(labels.find(prose, wanted))
    )
    return (prose[1], prose[0]) if is_turned else (prose[0], prose[1])


def _records(file: File, encoding: str | None) -> Iterator[tuple[int, dict[str, Any]]]:
    for number, line in enumerate(read_lines(file, encoding), start=1):
        if not line.strip():
            continue
        try:
            record = json.loads(line, strict=False)
        except RecursionError:
            raise UserError(f"{file}, line {number} is nested too deeply to read.") from None
        except ValueError as error:
            raise _not_a_record(file, number, f"{error!s:.80}".replace(" line 1", "")) from None
        if isinstance(record, list) and not any(isinstance(item, dict | list) for item in record):
            record = {str(place): item for place, item in enumerate(record, start=1)}
        if not isinstance(record, dict):
            raise _not_a_record(file, number, f"it begins {line[:20]!r}")
        nested = record.get("translation")
        yield number, nested if isinstance(nested, dict) else record


def _not_a_record(file: File, line: int, cause: str) -> UserError:
    return UserError(
        f"{file}, line {line} is not one JSON object ({cause}). JSON Lines has one on each line; "
        "`jq -c '.[]'` makes that of an array."
    )


def _text(
    value: object, key: str, file: File, line: int, of_list: Callable[[list[str]], str] | None
) -> str | None:
    if value is None or value != value:  # null, or pandas's NaN
        return None
    if of_list and isinstance(value, list):
        return of_list([_text(item, key, file, line, None) or "" for item in value])
    if isinstance(value, dict | list):
        raise UserError(
            f"{file}, line {line}: {key!r:.40} holds a list or object, not text. Only "
            "--problem=text2text takes lists, of text."
        )
    try:
        return str(value).encode().decode()
    except UnicodeEncodeError:
        raise UserError(f"{file}, line {line} has half of a character (a surrogate).") from None
