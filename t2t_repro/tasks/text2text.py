"""Any text to any other, as an article to its summary. Nothing is split, and nothing checked."""

from t2t_repro.tasks.translation import Task


class Text2Text(Task):
    checks, cuts_input = (), True

    def parts(self, source: str, ids: list[int], room: int) -> list[list[int]]:
        return [ids[:room]]

    def too_long(self, tokens: int, max_length: int) -> str:
        return f"the line has {tokens:,} tokens, and the model reads only the first {max_length:,}"
