"""How programs and templates spell what is not language. Each pattern takes linear time."""

import re

from t2t_repro.documents.parts import Part, Role, word
from t2t_repro.text.segmentation import LETTER_OR_DIGIT, UNSPACED, pattern


def between(opening: str, closing: str, unless: str = "(?!)") -> str:
    """It gives up at the next opening, so that a run of those is not read again and again."""
    return rf"{opening}(?:(?!{opening}|{closing}|{unless})(?s:.))*+{closing}"


def in_braces(depth: int = 4) -> str:
    return rf"\{{(?:[^{{}}]++{f'|{in_braces(depth - 1)}' if depth else ''})*+\}}"


_BLADE = "if|elseif|unless|isset|for|foreach|forelse|while|can|section|extends|include|yield|push"
# Of PHP, ERB and JSP; of mustache, Jinja, Liquid, Hugo and Blade.
TEMPLATE = "|".join(
    [
        between(r"<\?(?:php\b|=|\s)", r"\?>"),
        between("<%", "%>"),
        between(r"\{\{[<%]", r"[>%]\}\}"),
        between(r"\{\{(?!\{)", r"\}\}", r"\n\s*\n|</"),
        between(r"\{%", r"%\}"),
        between(r"\{#\s", r"#\}"),
        rf"(?<![\w@])@(?:{_BLADE}) ?\((?:[^()\n]++|\([^()\n]*+\))*+\)",
        rf"(?<![\w@])@(?:else|end(?:{_BLADE}))\b",
    ]
)
# Code that decides what is shown, and has to keep its place in the text.
CONTROL = re.compile(
    r"<\?(?!=|(?:php)?\s+(?:echo|print|_e|esc_|the_))|<%(?![=-])|@|\{#|\{/\*|\{\{~?[#/^!]"
    r"|\{[{%][-~]? *(?:if|el\w*if|else|unless|for|range|with|case|when|end\w*|block\w*|plural"
    r"|capture|raw|comment|highlight|set|assign|trans(?= *-?%))\b"
)
SHORTCODE = re.compile(r"\{\{[<%] *(/?) *([\w.-]+)")

CASE = r"\s*+(?:=\d+|[\w-]++)\s*\{"
ICU = re.compile(rf"\{{\s*\w+\s*,\s*(?:plural|select|selectordinal)\s*,(?:\s*offset:\d+)?{CASE}")
ICU_SYNTAX = re.compile(
    rf"(?P<start>{ICU.pattern})|\{{\{{[^{{}}]*\}}\}}|\{{[^{{}}]*\}}"
    rf"|(?P<next>\}}{CASE})|(?P<end>\}}\s*\}})|(?P<count>#)"
)

JAVA_CHOICE = re.compile(rf"(?=\{{\d+, ?choice,){in_braces(1)}")
JAVA_CASE = re.compile(r"(?:\A[^#<]*+|\|[-\d.∞ ]*+)[#<≤]|\}\Z")

_SIZES = r"[-+#0',]{0,5}(?:\d{1,4}|\*)?(?:\.(?:\d{1,4}|\*))?(?:hh|ll|[hlLqjzt](?=[a-zA-Z]))?"
_PRINTF = (
    rf"%(?:\d{{1,3}}\$|\(\w{{1,99}}\)|<\w{{1,99}}>)?"
    rf"(?:#@\w{{1,99}}@|L\d\d?|{_SIZES}(?:[a-zA-Z@]|<PRI\w+>))"
)
_IN_URL = rf"[^\s<>\"“”()\p{{Extended_Pictographic}}{UNSPACED}]"
_NAME = r"[A-Za-z0-9_]"
_ALONE = r"(?<![A-Za-z0-9_.@/\\+-])"
_HANDLE = rf"[{LETTER_OR_DIGIT}_]++(?:[.-][{LETTER_OR_DIGIT}_]++){{0,9}}"
SHORT_CODE = r"(?<![A-Za-z0-9]):(?:[a-z][a-z0-9_+-]{0,60}|[+-]1|100):"
WORDS = (
    rf"{_ALONE}(?:[A-Za-z][a-z0-9+.-]{{1,20}}://|www\.|mailto:)"
    rf"(?:{_IN_URL}|\({_IN_URL}{{0,99}}\)){{1,4000}}(?<![.,;:!?'’»\]*])",
    rf"{_ALONE}[{LETTER_OR_DIGIT}_.+-]{{1,64}}+@(?:[{LETTER_OR_DIGIT}-]++\.)+{LETTER_OR_DIGIT}+",
    r"(?<!`)(?P<ticks>`{1,3})[^`\n]{1,500}(?<!\s)(?P=ticks)",
    r"(?<![\w%])%[A-Za-z_]\w{2,60}%(?!\w)",  # Symfony's, and Windows'
    rf"(?<!\d){_PRINTF}(?:[a-zA-Z]{{1,2}}\b)?|{_PRINTF}(?![a-z])",  # but not `50%off`
    r"%%|(?<!\d)%\d\d?",
    rf"(?=\{{\w+, ?(?:number|date|time|spellout|ordinal|duration)\b){in_braces(1)}",
    r"\{\{\{[^{}\n]{0,200}\}\}\}|[%$#]\{[^{}\n]{0,99}\}",
    r"\{\w{0,60}[:!][^{}\n]{0,20}\}|\{ \$?[\w.-]{1,60} \}",
    r"\{(?:[^{}\s]|\{\w{0,30}\}){0,99}\}(?:[a-z]{1,2}\b)?",
    r"(?:\\|\$t?)\([\w.:]{1,99}\)|\[\[[\w.]{1,99}\]\]|\[\d{1,9}, ?(?:\d{1,9}|\*)\]",
    rf"&#?[a-zA-Z0-9]{{2,30}};|{_ALONE}\$[A-Za-z_]{_NAME}*+\$?",
    rf"(?<![^\s(\[\"'“‘„«|$€£#/-]):[A-Za-z_]{_NAME}++",  # Laravel's
    rf"{_ALONE}@{_HANDLE}(?:@{_HANDLE})?|(?<![\w&#])[#＃]\w++",  # a mention, a hashtag
    r"(?<![^\s(\[\"'“‘])(?:--[a-z][\w-]*(?:=[\w/-]+)?|-[a-zA-Z]\b)",  # a command's option
    r"\b(?:(?:Ctrl|Alt|Shift|Cmd|Command|Option|Win|Meta|CTRL|ALT|SHIFT) ?\+ ?){1,4}\w+",
    rf"{_ALONE}[A-Z]:\\(?:[\w.()-]++(?: [\w.()-]++){{0,3}}\\)++[\w.-]*(?<!\.)",  # with spaces
    rf"{_ALONE}(?:~?/|\.\.?/|[A-Z]:\\)[A-Za-z_.][A-Za-z0-9_./\\-]*(?<!\.)",  # a path
    # A file or a host, a call, a name with an underscore.
    rf"{_ALONE}(?<!{LETTER_OR_DIGIT})(?=[A-Za-z0-9/-]*+[_.(])(?:"
    rf"[A-Za-z0-9_/-]{{2,99}}+(?:\.[A-Za-z0-9_-]++){{1,9}}(?<=\.[a-z]{{2,4}})(?:/{_IN_URL}*(?<![.,;:!?]))?"
    rf"|[A-Za-z0-9_.]{{1,99}}+\(\)|[A-Za-z0-9]++(?:_++[A-Za-z0-9]++)+|__\w{{1,60}}__)(?!{LETTER_OR_DIGIT})",
    r"(?<![!-~])[!-~]{100,}",
)
NOT_LANGUAGE = pattern(
    r"(?P<tag></?(?P<name>\w[\w:.-]{0,50})"
    r"(?:\s++[\w:.-]++=(?:\"[^\"<]*+\"|'[^'<]*+'|[^\s<>\"']+)){0,30}\s*+/?>)"
    rf"|(?P<code>(?!\{{\{{\{{)(?:{TEMPLATE})\}}?)"
    r"|(?P<emoji>(?:(?=[\p{Extended_Pictographic}\p{Regional_Indicator}]|.\ufe0f?\u20e3)\X"
    rf"|{SHORT_CODE})+)"
    r"|(?P<entity>(?<=\p{L})&#?\w{2,9};|&#?\w{2,9};(?=\p{L}))"  # of HTML within another format
    rf"|(?P<word>{'|'.join(WORDS)})"
    r"|(?P<stop>(?<!\s)(?:(?=[ ]?[ ]?\t|[ ]{3})\s+|(?<=[^|]) ?\|(?!\|) ?))"  # between columns
    r"|(?P<space>(?<=\w)[\u00a0\u202f\u2009](?=\w))"
)
# Text with none of these has nothing for NOT_LANGUAGE, which is slow.
SIGN = pattern(r"[^\p{L}\p{M}\d ,.;!?'\"“”’-]|[.;]\w|(?<!\w)-\S|[ ]{3}|[!-~]{100}|\u20e3|\u2139")
# Without a name, a program fills it in by its place. `%%` is a sign.
IN_ORDER = pattern(
    rf"%%(*SKIP)(*FAIL)|%[-+ #0I]{{0,5}}{_SIZES}[a-zA-Z@<](?<!\$.|#@)|\A~|\{{(?:[:!][^{{}}]*)?\}}"
)
IS_A_COUNT = re.compile(
    r"#|%[^a-zA-Z]*l*[diu]|%\(\w+\)d|\d.*"
    r"|(?:[%$#]?\{+ ?|:|\\\()(?:n|count|num\w*|(?:second|minute|hour|day|week|month|year)s) ?[})]*"
)


def code_part(markup: str) -> Part:
    """Of a template's code. Hugo's shortcodes are pairs, if they have an end."""
    if shortcode := SHORTCODE.match(markup):
        role = Role.CLOSE if shortcode[1] else Role.OPEN
        return Part(markup, role, name=f"{{{shortcode[2]}", unpaired=Role.WORD)
    return Part(markup, Role.STOP) if CONTROL.match(markup) else word(markup)
