"""Small Office files, and what another parser finds in them."""

import io
import zipfile
from xml.etree import ElementTree

SCHEMAS = "http://schemas.openxmlformats.org"
W = f'xmlns:w="{SCHEMAS}/wordprocessingml/2006/main" xmlns:r="r"'
A = f'xmlns:a="{SCHEMAS}/drawingml/2006/main" xmlns:p="p" xmlns:r="r"'
ODF = " ".join(f'xmlns:{own}="{own}"' for own in ("office", "text", "style", "fo", "officeooo"))


def zipped(members, method=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(content := io.BytesIO(), "w", method) as archive:
        for name, own in members.items():
            archive.writestr(name, own, zipfile.ZIP_STORED if name == "mimetype" else None)
    return content.getvalue()


def member(content, name):
    return zipfile.ZipFile(io.BytesIO(content)).read(name).decode()


def run(text, properties=""):
    return f"<w:r>{properties and f'<w:rPr>{properties}</w:rPr>'}<w:t>{text}</w:t></w:r>"


def field(code, *result):
    marks = [
        f'<w:r><w:fldChar w:fldCharType="{own}"/></w:r>' for own in ("begin", "separate", "end")
    ]
    instruction = f"<w:r><w:instrText>{code}</w:instrText></w:r>"
    return "".join([marks[0], instruction, marks[1], *result, marks[2]])


def body(*paragraphs):
    inside = "".join(f"<w:p>{own}</w:p>" for own in paragraphs)
    return f"<w:document {W}><w:body>{inside}</w:body></w:document>"


def docx(*paragraphs, **others):
    members = {f"word/{name}.xml": own for name, own in others.items()}
    return zipped(
        {"word/document.xml": body(*paragraphs), "word/media/a.png": b"\x89PNG"} | members
    )


def tree(content, name):
    root = ElementTree.fromstring(member(content, name))
    for node in root.iter():
        node.tag = node.tag.rpartition("}")[2]
        node.attrib = {key.rpartition("}")[2]: value for key, value in node.attrib.items()}
    return root


def shown(node):
    """Text, with *bold*, [links], and the names of other things in braces."""
    inside = "".join(map(shown, node))
    if node.tag in ("t", "instrText", "delText"):
        return {"t": "{}", "instrText": "{{{}}}", "delText": "~{}~"}[node.tag].format(node.text)
    if node.tag == "r" and (node.find("rPr/b") is not None or node.find("rPr[@b]") is not None):
        return f"*{inside}*"
    if node.tag in ("footnoteReference", "tab", "br", "bookmarkStart", "bookmarkEnd"):
        return f"{{{node.tag}}}"
    return {"hyperlink": "[{}]", "p": "{}\n", "txbxContent": "({})"}.get(node.tag, "{}").format(
        inside
    )


def words(content, name="word/document.xml"):
    return shown(tree(content, name)).splitlines()
