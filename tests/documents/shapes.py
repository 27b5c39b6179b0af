"""The makings of documents that repeat one scrap many times."""

CUE = "1\n00:00:01,000 --> 00:00:02,000\n"
UNIT = '<xliff version="1.2"><file><trans-unit id="1">@</trans-unit></file></xliff>'
FRAMES = [
    *(("text", frame) for frame in ("@", "A dog @ runs.")),
    *(
        ("markdown", frame)
        for frame in ("@", "A dog @ runs.", "<pre>\n@</pre>", "> # A @\n[a](#a)")
    ),
    *(
        ("html", frame)
        for frame in ("@", "<p>A dog @ runs.</p>", '<a title="@">', "<a @>", "<option>@")
    ),
    *(("po", frame) for frame in ("@", '@\nmsgid "a"\nmsgstr ""\n', 'msgid ""\nmsgstr "@"\n')),
    ("po", '#, c-format, java-format, python-brace-format\nmsgid "A dog @"\nmsgstr ""\n'),
    *(("srt", frame) for frame in ("@", f"{CUE}@", f"{CUE}A dog @\n\n{CUE}runs.")),
    *(("xliff", UNIT.replace("@", own)) for own in ("@", "<source>A dog @</source>")),
]
SCRAPS = [
    *"%$&#@:;/\\|_-+*=~^`'\"()[]{}<>.,!? \t\n\r1aAé公≥→😀\xa0\xad\u0301\ufeff",
    *(
        "\n\n",
        "  ",
        "a ",
        "A. ",
        "12 ",
        "1,",
        "1.",
        "1:",
        "AB ",
        "a dog ",
        "The dog. ",
        "%%",
        "% ",
        "%s",
    ),
    *(
        "{{",
        "}}",
        "{%",
        "<%",
        "<?",
        "<? ",
        "{{<",
        "{% raw %}",
        "{a}",
        "{n, plural, one {",
        "$$",
        "\\(",
        "\\[",
    ),
    *(
        "[[",
        "](",
        "![",
        "[a](u)",
        "**",
        "*a* ",
        "```",
        "\n> ",
        "\n- ",
        "\n# a",
        "import ",
        "---\n",
        "|a",
    ),
    *(
        "<b>",
        "</b>",
        "<b>a</b>",
        "<a ",
        "a=",
        'a="b" ',
        "<!--",
        "<br>",
        "<p>",
        "<my-tag>",
        "<sup>1</sup>",
    ),
    *(
        "<meta ",
        "<option>a",
        "&amp;",
        "&a",
        "http://",
        "a.b",
        "a@",
        "a_",
        ":a:",
        "C:\\",
        "-->",
        "''",
        "\\n",
    ),
    *(
        '<x id="1"/>',
        '<g id="1">a</g>',
        '<bx id="1"/>',
        "<![CDATA[a]]>",
        "#~ a\n",
        "# a\n",
        '"a"\n',
        CUE,
    ),
]


def run_of(frame, head, unit, tail, size):
    return frame.replace("@", head + unit * (size // len(unit)) + tail)
