"""Builds small .xlsx workbooks by hand, in the forms that ECMA-376 allows."""

import io
import zipfile
from xml.sax.saxutils import escape, quoteattr

MAIN = "http://schemas.openxmlformats.org/spreadsheetml/2006/main"
LINKS = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
PACKAGE = "http://schemas.openxmlformats.org/package/2006/relationships"
FIRST_SHEET = "xl/worksheets/sheet1.xml"


class Raw(str):
    """What follows a cell's reference, written as XML: its other attributes, `>` and its content."""


def _cell(value, strings):
    if isinstance(value, Raw):
        return value
    if isinstance(value, bool):
        return f' t="b"><v>{int(value)}</v>'
    if not isinstance(value, str):
        return f"><v>{value!r}</v>"
    if strings is None:
        return f' t="inlineStr"><is><t>{escape(value)}</t></is>'
    return f' t="s"><v>{strings.setdefault(value, len(strings))}</v>'


def _worksheet(rows, strings, merges):
    lines = []
    for line, row in enumerate(rows, 1):
        filled = [(chr(65 + place), value) for place, value in enumerate(row) if value not in (None, "")]
        cells = "".join(f'<c r="{letter}{line}"{_cell(value, strings)}</c>' for letter, value in filled)
        lines.append(f'<row r="{line}">{cells}</row>' if cells else "")
    merged = "".join(f'<mergeCell ref="{span}"/>' for span in merges)
    merged = merged and f"<mergeCells>{merged}</mergeCells>"
    return f'<worksheet xmlns="{MAIN}"><sheetData>{"".join(lines)}</sheetData>{merged}</worksheet>'


def parts(sheets, inline=False, hidden=(), merges=()):
    """The XML parts, by path, of a workbook with these rows under each sheet's name."""
    strings, found, listed, links = None if inline else {}, {}, [], []
    for number, (name, rows) in enumerate(sheets.items(), 1):
        target, state = f"worksheets/sheet{number}.xml", "hidden" if name in hidden else "visible"
        found[f"xl/{target}"] = _worksheet(rows, strings, merges)
        listed.append(f'<sheet name={quoteattr(name)} sheetId="{number}" state="{state}" r:id="r{number}"/>')
        links.append(f'<Relationship Id="r{number}" Type="{LINKS}/worksheet" Target="{target}"/>')
    if strings:
        items = "".join(f"<si><t>{escape(text)}</t></si>" for text in strings)
        found["xl/sharedStrings.xml"] = f'<sst xmlns="{MAIN}">{items}</sst>'
        links.append(f'<Relationship Id="s" Type="{LINKS}/sharedStrings" Target="sharedStrings.xml"/>')
    names = "".join(listed)
    found["xl/workbook.xml"] = f'<workbook xmlns="{MAIN}" xmlns:r="{LINKS}"><sheets>{names}</sheets></workbook>'
    found["xl/_rels/workbook.xml.rels"] = f'<Relationships xmlns="{PACKAGE}">{"".join(links)}</Relationships>'
    return found


def packed(members):
    """A zip archive. A member is text, or an iterable of pieces of text, so that a huge one needs no memory."""
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name, content in members.items():
            with archive.open(name, "w") as member:
                for piece in [content] if isinstance(content, str) else content:
                    member.write(piece.encode())
    return data.getvalue()


def workbook(sheets, **form):
    return packed(parts(sheets, **form))
