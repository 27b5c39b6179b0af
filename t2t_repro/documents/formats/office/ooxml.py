"""Word, PowerPoint and Excel. Each may hold the others' paragraphs, in charts and drawings."""

import copy
import itertools
import re
from collections.abc import Iterator, Sequence

import langcodes

from t2t_repro.data.readers.corpus import Languages
from t2t_repro.documents.formats.office import package, runs
from t2t_repro.documents.formats.office.runs import Atom, Style
from t2t_repro.documents.formats.office.sheets import Workbook
from t2t_repro.documents.formats.xml import Node
from t2t_repro.documents.parts import Role, Skeleton
from t2t_repro.text.languages import is_right_to_left, language_code

MEMBERS = (
    r"word/(?!theme/|glossary/|fontTable|webSettings|settings|people).*\.xml"
    r"|ppt/(slide|notes|handout|chart|diagram|comment|drawing).*\.xml"
    r"|xl/(sharedS|work|table|comment|threadedC|drawing|chart|diagram|pivotCache/pivotCacheD).*\.xml"
)
NAMESPACE = re.compile(
    r"xmlns:?([\w.-]*)\s*=\s*[\"'][^\"']*/(wordprocessingml|drawingml)/(?:2006/)?main"
)
DELETED = ("del", "moveFrom")
HOLDERS = ("hyperlink", "ins", "moveTo", "smartTag", "customXml", "dir", "bdo")
RANGE = re.compile(r"(bookmark|comment|perm|move)\w*?(Start|End)")
PROSE_FIELDS = ("HYPERLINK", "TOC", "INDEX")  # their results are the document's own words
COMPUTED = {"dataBinding", "date", "dropDownList", "comboBox", "checkbox", "citation"}
IN_A_RUN = {"tab": Role.STOP, "ptab": Role.STOP, "br": Role.BREAK, "cr": Role.BREAK}
IN_A_RUN |= {"ruby": Role.WORD, "pgNum": Role.WORD}
HYPHENS = {"noBreakHyphen": "-", "softHyphen": ""}
LEFT_BY_EDITING = ("proofErr", "lastRenderedPageBreak")
PROOFING = ("lang", "altLang", "dirty", "err", "smtClean")
FONT_HINT = re.compile(r'<\w+:rFonts \w+:hint="\w+" ?/>')
COMPLEX_SCRIPTS = {"th", "hi", "bn", "ta", "te", "mr", "gu", "kn", "ml", "pa", "ne", "km", "lo"}

packed = package.packed


def unpacked(content: bytes, name: str) -> str:
    return package.text_in(content, name, MEMBERS, "a .docx, .pptx or .xlsx file")


def parse(text: str, languages: Languages | None) -> Skeleton:
    trees, numbers = package.trees_in(text), itertools.count(1)
    kinds = dict(NAMESPACE.findall(text))
    workbook = Workbook([tree for name, tree in trees.items() if name.startswith("xl/")], numbers)
    for name, tree in trees.items():
        _Reader(kinds, languages and _with_region(languages[1]), numbers, name).visit(tree)
    workbook.fill()
    return list(package.skeleton_of(trees))


def _with_region(tag: str) -> str:
    """Office has no speller for a bare `de`."""
    try:
        likely = langcodes.Language.get(tag).maximize()
    except ValueError:
        return tag
    return f"{likely.language}-{likely.territory}" if (likely.territory or "").isalpha() else tag


class _Reader:
    """Of one member of the zip."""

    def __init__(
        self, kinds: dict[str, str], language: str | None, numbers: Iterator[int], name: str
    ) -> None:
        self._kinds, self._language, self._numbers = kinds, language, numbers
        self._is_template = bool(re.search("Master|Layout", name))
        self._fields: list[str | None] = []  # that are open: None until its result begins
        self._instruction = ""

    def visit(self, node: Node) -> None:
        if node.name[:1] == "#" or node.name in DELETED or self._is_prompt(node):
            return
        kind = self._kinds.get(node.tag.rpartition(":")[0]) if node.name else None
        if kind and self._language:
            _set_language(node, self._language, kind == "wordprocessingml")
        fields = self._fields
        self._fields = [] if node.name == "txbxContent" else fields
        number = next(self._numbers) if kind and node.name == "p" else 0
        for child in node.children:
            self.visit(child)
        self._fields = fields
        if number and kind == "wordprocessingml":
            runs.fill(node, list(self._with_fields(_word_atoms(node.children))), number)
        elif number:
            runs.fill(node, list(_drawing_atoms(node)), number)
        elif node.name == "text" and all(child.name == "#text" for child in node.children):
            comment = runs.text_atoms(node.content(), Style("", "", ""))
            runs.fill(node, list(comment), next(self._numbers))

    def _is_prompt(self, node: Node) -> bool:
        """As `Click to add a title`, which no slide shows."""
        if not self._is_template or node.name != "sp":
            return False
        return any(
            own.name == "ph" and own.get("type") not in ("ftr", "hdr") for own in node.walk()
        )

    def _with_fields(self, atoms: Iterator[tuple[Atom, Node | None]]) -> Iterator[Atom]:
        """A field is one word. Of a link or a table of contents, only the code is hidden."""
        held: list[Atom] = []
        is_whole = not self._is_in_code()
        for atom, node in atoms:
            step = node.get("fldCharType") if node and node.name == "fldChar" else None
            was_in_code = self._is_in_code()
            if step == "begin":
                self._fields.append(None)
                self._instruction = ""
            elif step == "separate" and self._fields:
                self._fields[-1] = (self._instruction.upper().split() or [""])[0]
            elif step == "end":
                self._fields = self._fields[:-1]
            elif node and node.name == "instrText":
                self._instruction += node.content()
            if not (was_in_code or step):
                yield atom
                continue
            held.append(atom)
            if not self._is_in_code():
                role = Role.OPEN if step == "separate" else Role.WORD if was_in_code else Role.CLOSE
                yield _field(held, role if is_whole else Role.STOP)
                held, is_whole = [], True
        yield from [_field(held, Role.STOP)] if held else []

    def _is_in_code(self) -> bool:
        return any(name not in PROSE_FIELDS for name in self._fields)


def _field(atoms: Sequence[Atom], role: Role) -> Atom:
    if any(own.role in (Role.OPEN, Role.CLOSE) and "#" not in own.name for own in atoms):
        role = Role.STOP  # it may hold half of an element
    elif role is Role.WORD and not any(isinstance(own.content, str) for own in atoms):
        role = Role.EMPTY
    return Atom(role, [piece for own in atoms for piece in runs.xml_of(own)], "field")


def _word_atoms(nodes: Sequence[Node]) -> Iterator[tuple[Atom, Node | None]]:
    """Each with its element, if that was in a run."""
    for node in nodes:
        whole = [*node.skeleton()] if node.name != "r" else []
        is_link = node.name == "fldSimple" and "HYPERLINK" in node.get("instr")
        if node.name == "r":
            yield from _run_atoms(node)
        elif (node.name in HOLDERS or is_link) and node.end:
            yield Atom(Role.OPEN, [node.start], node.name), None
            yield from _word_atoms(node.children)
            yield Atom(Role.CLOSE, [node.end], node.name), None
        elif node.name == "sdt" and (content := _typed_content(node)):
            at = node.children.index(content)
            before, after = (
                map(Node.markup, own) for own in (node.children[:at], node.children[at + 1 :])
            )
            yield Atom(Role.OPEN, [node.start, *before, content.start], "control"), None
            yield from _word_atoms(content.children)
            yield Atom(Role.CLOSE, [content.end, *after, node.end], "control"), None
        elif edge := RANGE.fullmatch(node.name):
            role = Role.OPEN if edge[2] == "Start" else Role.CLOSE
            yield Atom(role, whole, f"{edge[1]}#{node.get('id')}"), None
        elif node.name.endswith("Pr"):  # these must come first
            yield Atom(Role.STOP, whole), None
        elif node.name[0] != "#" and node.name not in LEFT_BY_EDITING:
            is_read = node.name not in DELETED and node.text()
            yield Atom(Role.WORD if is_read else Role.EMPTY, whole, node.name), None


def _typed_content(control: Node) -> Node | None:
    properties, content = control.find("sdtPr"), control.find("sdtContent")
    is_computed = properties and any(own.name in COMPUTED for own in properties.children)
    return content if content and content.end and not is_computed else None


def _run_atoms(run: Node) -> Iterator[tuple[Atom, Node]]:
    properties = run.find("rPr")
    settings = [own for own in properties.children if own.name[0] != "#"] if properties else []
    seen = [own for own in settings if own.name not in ("lang", "noProof")]
    key = FONT_HINT.sub("", "".join(map(Node.markup, seen)))
    names = {own.name: own.get("val") for own in seen}
    name = {"superscript": "sup", "subscript": "sub"}.get(names.get("vertAlign", ""))
    start, text = run.start + (properties.markup() if properties else ""), run.like("t").tag
    opening = f'{start}<{text} xml:space="preserve">'
    style = Style(name or runs.name_of(names), opening, f"</{text}>{run.end}", key)
    for node in run.children:
        xml = [start, *node.skeleton(), run.end]
        if node.name in ("rPr", *LEFT_BY_EDITING) or node.name[0] == "#":
            continue
        if node.name == "t" and names.get("vanish") not in ("", "1", "true"):
            yield Atom(Role.TEXT, re.sub("[\t\r\n]", " ", node.content()), style=style), node
        elif node.name in HYPHENS:
            yield Atom(Role.TEXT, xml, node.name, style, HYPHENS[node.name]), node
        else:
            role = Role.STOP if node.get("type") in ("page", "column") else IN_A_RUN.get(node.name)
            yield Atom(role or Role.EMPTY, xml, node.name), node


def _drawing_atoms(paragraph: Node) -> Iterator[Atom]:
    for node in paragraph.children:
        if node.name == "r" and (text := node.find("t")):
            yield from runs.text_atoms(text.content(), _drawing_style(node, text))
        elif node.name[0] != "#":
            role = Role.STOP if node.name.endswith("Pr") else IN_A_RUN.get(node.name, Role.WORD)
            yield Atom(role, [node.markup()], "" if role is Role.STOP else node.name)


def _drawing_style(run: Node, text: Node) -> Style:
    properties = run.find("rPr") or Node("", 0)
    seen = {name: own for name, own in properties.attributes.items() if name not in PROOFING}
    key = "".join(map(Node.markup, properties.children)) + (repr(sorted(seen.items())) * bool(seen))
    name = "hyperlink" if properties.find("hlinkClick") else runs.name_of(seen)
    if (shift := seen.get("baseline", "0")).strip("0%"):
        name = "sub" if shift.startswith("-") else "sup"
    text = copy.copy(text).open()
    return Style(name, run.start + properties.markup() + text.start, text.end + run.end, key)


def _set_language(node: Node, tag: str, is_word: bool) -> None:
    """Word has a language for each of three kinds of script."""
    if not is_word:
        if node.name == "r" and not node.find("rPr") and node.end:
            node.children.insert(0, node.like("rPr"))
        if node.name == "rPr" or "lang" in node.attributes:
            node.set("lang", tag)
        if "err" in node.attributes:
            node.set("err", None)
        return
    if node.name == "styles":
        for name in ("docDefaults", "rPrDefault", "rPr"):
            if not node.find(name):
                node.open().children.insert(0, node.like(name))
            node = node.find(name) or node
        node.open().children += [] if node.find("lang") else [node.like("lang")]
    elif node.name == "lang":
        prefix, code = node.tag.removesuffix("lang"), language_code(tag)
        node.set(f"{prefix}val", tag)
        if code in ("zh", "ja", "ko"):
            node.set(f"{prefix}eastAsia", tag)
        elif code in COMPLEX_SCRIPTS or is_right_to_left(tag):
            node.set(f"{prefix}bidi", tag)
