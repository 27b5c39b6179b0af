"""Word, PowerPoint, Excel and OpenDocument files, with toy models."""

import io
import zipfile
from pathlib import Path
from xml.etree import ElementTree

import openpyxl
import pytest
from openpyxl.comments import Comment
from openpyxl.worksheet.datavalidation import DataValidation
from openpyxl.worksheet.table import Table

from t2t_repro import UserError
from t2t_repro.documents.formats import format_of
from t2t_repro.documents.formats.office import package
from tests.documents import offices
from tests.documents.offices import docx, field, member, run, tree, words, zipped
from tests.documents.toy_models import ToyEngine, backwards, copying, saved, says, shouting

REAL = sorted(Path(__file__).parents[3].glob("shared/data/office/*.*"))
BOLD = "<w:b/>"


def test_a_sentence_in_many_runs_is_one_and_bold_and_links_follow_their_words():
    link = f'<w:hyperlink r:id="1">{run("gui")}{run("de")}</w:hyperlink>'
    noise = '<w:proofErr w:type="spellStart"/>' + run("d th", '<w:lang w:val="en-GB"/>')
    source = docx(run("Rea") + noise + run("e ") + run("new", BOLD) + run(" ") + link + run("."))
    assert words(saved(source, engine := backwards(), "docx")) == ["[GUIDE] *NEW* THE READ."]
    assert engine.read == ["Read the new guide."]


def test_fields_revisions_and_pictures_stay_and_notes_boxes_and_headers_are_translated():
    deleted = (
        '<w:del><w:r><w:rPr><w:lang w:val="en-US"/></w:rPr><w:delText>old</w:delText></w:r></w:del>'
    )
    box = f"<w:r><w:pict><w:txbxContent><w:p>{run('In a box')}</w:p></w:txbxContent></w:pict></w:r>"
    source = docx(
        run("See page ") + field("PAGEREF a", run("seven")) + run(" now"),
        run("The ") + deleted + f"<w:ins>{run('new')}</w:ins>" + run(" rule"),
        run("Go ") + field('HYPERLINK "x"', run("over there")),
        run("Noted") + "<w:r><w:footnoteReference/><w:tab/></w:r>" + run("Beside") + box,
        run("Secret", "<w:vanish/>"),
        footnotes=offices.body(run("A note")),
        header1=offices.body(run("Top")),
        styles=f"<w:styles {offices.W}/>",
    )
    result = saved(source, shouting(), "docx")
    assert words(result) == [
        "SEE PAGE {PAGEREF a}seven NOW",
        "THE ~old~NEW RULE",
        'GO {HYPERLINK "x"}OVER THERE',
        "NOTED{footnoteReference}{tab}BESIDE(IN A BOX",
        ")",
        "Secret",
    ]
    assert deleted in member(result, "word/document.xml")
    assert words(result, "word/footnotes.xml") + words(result, "word/header1.xml") == [
        "A NOTE",
        "TOP",
    ]
    assert (
        tree(result, "word/styles.xml").find("docDefaults/rPrDefault/rPr/lang").get("val")
        == "de-DE"
    )
    assert zipfile.ZipFile(io.BytesIO(result)).read("word/media/a.png") == b"\x89PNG"


def test_a_field_of_many_paragraphs_stays_unless_it_is_the_contents():
    for code, expected in (("ADDIN ZOTERO", "Second entry"), ("TOC", "SECOND ENTRY")):
        first, _, last = field(code, "|").partition("|")
        source = docx(first + run("First entry"), run("Second entry") + last, run("After it"))
        assert words(saved(source, shouting(), "docx"))[1:] == [expected, "AFTER IT"]


def test_a_range_keeps_its_order_and_what_the_model_writes_is_text():
    start, end = (f'<w:bookmark{own} w:id="1"/>' for own in ("Start", "End"))
    source = docx(start + run("One two") + end + run(" three"))
    assert words(saved(source, backwards(), "docx")) == [
        "THREE {bookmarkStart}TWO ONE{bookmarkEnd}"
    ]
    assert words(saved(docx(run("Words")), says("</w:t>&\2\3"), "docx")) == ["</w:t>&"]


def test_slides_and_notes_but_no_prompt():
    def slide(inside, kind=""):
        shape = f"<p:sp>{kind}<a:p><a:pPr/>{inside}<a:endParaRPr/></a:p></p:sp>"
        return f"<p:sld {offices.A}>{shape}</p:sld>"

    runs = '<a:r><a:rPr lang="en-US" dirty="0"/><a:t>A ver</a:t></a:r><a:r><a:t>y </a:t></a:r>'
    runs += '<a:r><a:rPr b="1"/><a:t>big</a:t></a:r>'
    members = {"ppt/slides/slide1.xml": slide(runs), "ppt/notesSlides/notesSlide1.xml": slide(runs)}
    members["ppt/slideLayouts/slideLayout1.xml"] = slide(runs, '<p:ph type="title"/>')
    result = saved(zipped(members), backwards(), "pptx")
    assert [words(result, name)[0] for name in members] == ["*BIG* VERY A"] * 2 + ["A very *big*"]
    paragraph = tree(result, "ppt/slides/slide1.xml").find("sp/p")
    assert [node.tag for node in paragraph] == ["pPr", "r", "r", "endParaRPr"]
    assert {node.get("lang") for node in paragraph.iter("rPr")} == {"de-DE"}


def workbook(engine):
    book = openpyxl.Workbook()
    rows = [["Fruit", "Kind", "Price"], ["Yes", "Two\nLines", 3], ["Open", "Apple pie", "Plain"]]
    for row in [*rows, ['=IF(A2="yes",1,0)', "=SUM(Goods[Price])", '=COUNTIF(B2:B3,"app*")']]:
        book.active.append(row)
    book.active.add_table(Table(displayName="Goods", ref="A1:C3"))
    book.active.add_data_validation(choice := DataValidation("list", '"Open,Closed"'))
    choice.add("A3")
    book.active["A1"].comment = Comment("A note", "Ann")
    book.active.oddHeader.center.text = "Page &P"
    book.save(content := io.BytesIO())
    return openpyxl.load_workbook(io.BytesIO(saved(content.getvalue(), engine, "xlsx"))).active


def test_a_workbook_keeps_its_formulas_and_the_strings_that_they_name():
    sheet = workbook(shouting())
    assert list(sheet.values) == [
        ("FRUIT", "KIND", "Price"),
        ("Yes", "TWO\nLINES", 3),
        ("Open", "Apple pie", "PLAIN"),
        ('=IF(A2="yes",1,0)', "=SUM(Goods[Price])", '=COUNTIF(B2:B3,"app*")'),
    ]
    assert sheet.tables["Goods"].column_names == ["FRUIT", "KIND", "Price"]
    assert (sheet["A1"].comment.text, sheet.oddHeader.center.text) == ("A NOTE", "PAGE &P")


def test_no_cell_becomes_a_formula_and_no_two_columns_get_one_name():
    sheet = workbook(says("=CMD()"))
    assert (sheet["C3"].value, sheet["C3"].data_type) == ("=CMD()", "s")
    names = sheet.tables["Goods"].column_names
    assert names == list(next(sheet.values)) == ["=CMD()", "=CMD() (Kind)", "Price"]


def test_opendocument():
    styles = [
        f'<style:style style:name="{name}"><style:text-properties {own}/></style:style>'
        for name, own in (
            ("T1", 'officeooo:rsid="1" fo:language="en"'),
            ("T2", 'fo:font-weight="bold"'),
        )
    ]
    text = 'A ve<text:span text:style-name="T1">ry</text:span> <text:span text:style-name="T2">big'
    text += "</text:span> <text:date>May</text:date><text:note><text:p>A note</text:p></text:note>"
    gone = "<text:tracked-changes><text:p>Gone for good</text:p></text:tracked-changes>"
    content = f"<office:a {offices.ODF}><office:automatic-styles>{''.join(styles)}"
    content += f"</office:automatic-styles>{gone}<text:p>{text}</text:p></office:a>"
    result = saved(zipped({"mimetype": "odt", "content.xml": content}), backwards(), "odt")
    first = zipfile.ZipFile(io.BytesIO(result)).infolist()[0]
    assert (first.filename, first.compress_type) == ("mimetype", zipfile.ZIP_STORED)
    root = tree(result, "content.xml")
    assert "".join(root.find("p").itertext()) == "May BIG VERY ANOTE A"
    assert [own.text for own in root.iter("span")] == ["BIG"]
    assert root.find(".//text-properties").get("language") == "de"
    assert gone in member(result, "content.xml")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_xml_in_any_encoding(encoding):
    name = encoding.removesuffix("-sig")
    text = f'<?xml version="1.0" encoding="{name}"?>\r\n{offices.body(run("A café"))}'
    source = zipped({"word/document.xml": text.encode(encoding)})
    assert words(saved(source, shouting(), "docx")) == ["A CAFÉ"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "is damaged, or is not a .docx"),
        (docx(run("Cut short"))[:-30], "is damaged"),
        (package.OLE + bytes(500), "has a password or an old format"),
        (zipped({"a.txt": "text"}), "is damaged, or is not"),
        (zipped({"word/document.xml": "<a/>"}, zipfile.ZIP_BZIP2), "is damaged"),
        (zipped({"word/document.xml": "<a>"}), "in word/document.xml, this is not well-formed"),
        (zipped({"word/document.xml": '<!DOCTYPE a [<!ENTITY b "c">]><a/>'}), "not expanded"),
        (zipped({"word/document.xml": "<a>" * 200}), "nested deeper"),
        (zipped({"word/document.xml": " " * 21_000_000}), "limit of 20,000,000 bytes of XML"),
    ],
    ids=range(9),
)
def test_refusals(content, message):
    with pytest.raises(UserError, match=message):
        saved(content, copying(), "docx")


@pytest.mark.parametrize("path", REAL, ids=lambda path: path.name)
def test_a_real_file_keeps_its_text_under_a_copying_model_and_its_objects_under_any(path):
    def described(content, with_text):
        archive, found = zipfile.ZipFile(io.BytesIO(content)), {}
        for name in archive.namelist():
            found[name] = archive.read(name)
            if name.endswith(".xml") and found[name]:
                root = ElementTree.fromstring(found[name])
                tags = sorted(node.tag.rpartition("}")[2] for node in root.iter())
                kept = (
                    "p",
                    "tbl",
                    "tc",
                    "table",
                    "drawing",
                    "pic",
                    "fldChar",
                    "hyperlink",
                    "f",
                    "v",
                )
                found[name] = [own for own in tags if own in kept], with_text and [*root.itertext()]
        return found

    source, format = path.read_bytes(), format_of(path.name)
    assert described(saved(source, copying(), format), True) == described(source, True)
    for engine in (backwards(), ToyEngine(lambda _: "Word")):
        assert described(saved(source, engine, format), False) == described(source, False)
