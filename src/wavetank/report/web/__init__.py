"""A record as one HTML file that needs no network.

The page is drawn in the browser, by the scripts in `assets`, from data that it carries as JSON. They put
every text of a record into the page as text, and a content security policy lets no other script run.
"""

import base64
import hashlib
import html

from wavetank.record.schema import Record
from wavetank.report import words
from wavetank.report.web import bundle, content

NOTEBOOK_HEIGHT = 720

_PAGE = """<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy"
  content="default-src 'none'; script-src 'sha256-{digest}'; style-src 'unsafe-inline'; img-src data:">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{title}</title>
<link rel="icon" href="data:,">
<style>
{styles}</style>
</head>
<body>
<noscript><p>The full report needs JavaScript.</p><pre>{summary}</pre></noscript>
<script type="application/json" id="data">{data}</script>
<script>{script}</script>
</body>
</html>
"""


def document(record: Record, summary: str) -> str:
    """`summary` is shown where scripts cannot run."""
    script = bundle.script()
    return _PAGE.format(
        digest=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        title=html.escape(words.printable(content.title(record)[:200])),
        styles=bundle.styles(),
        summary=html.escape(summary[:50_000]),
        data=content.encoded(record),
        script=script,
    )


def framed(page: str) -> str:
    """A document as an element of another page, whose styles and scripts it cannot touch."""
    # Quotes abound in JSON, so the attribute is in apostrophes, and only those need an entity.
    escaped = html.escape(page, quote=False).replace("'", "&#39;")
    return (
        f'<iframe title="wavetank profile" sandbox="allow-scripts" height="{NOTEBOOK_HEIGHT}" '
        f"style=\"width: 100%; border: 1px solid #8884; resize: vertical\" srcdoc='{escaped}'></iframe>"
    )
