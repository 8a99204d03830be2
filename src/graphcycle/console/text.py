"""Other people's text, and figures, made fit for a page."""

import re
import time
from collections.abc import Sequence
from functools import lru_cache

from markdown_it import MarkdownIt
from markdown_it.renderer import RendererHTML
from markdown_it.token import Token
from markdown_it.utils import EnvType, OptionsDict
from markupsafe import Markup

from graphcycle.rules.lengths import clipped, counted

MARKDOWN_LIMIT = 50_000
"""Longer text is shown as it was written, since parsing it would hold up the page."""
# These would hide text, or show it in another order than the one in which it runs.
_UNSEEN = re.compile(
    "[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\xad\u061c\u200b\u200e\u200f\u2028-\u202e\u2060-\u206f\ufeff"
    "\U000e0000-\U000e007f]|\r(?!\n|$)"
    # Emoji and some scripts need a joiner, but never after ASCII.
    "|(?<![^\x00-\x7f])[\u200c\u200d]"
)
_UNITS = ((86400, "d"), (3600, "h"), (60, "min"))


class _Markdown(MarkdownIt):
    def validateLink(self, url: str) -> bool:
        return url.lower().startswith(("https://", "http://"))


def _link(
    renderer: RendererHTML, tokens: Sequence[Token], index: int, options: OptionsDict, env: EnvType
) -> str:
    link = tokens[index]
    link.attrs |= {"rel": "noopener noreferrer", "target": "_blank", "title": link.attrs["href"]}
    return renderer.renderToken(tokens, index, options, env)


def _heading(
    renderer: RendererHTML, tokens: Sequence[Token], index: int, options: OptionsDict, env: EnvType
) -> str:
    """A writer's headings stay out of the page's own outline."""
    token = tokens[index]
    return f'<p class="heading {token.tag}">' if token.nesting > 0 else "</p>"


def _cell(
    renderer: RendererHTML, tokens: Sequence[Token], index: int, options: OptionsDict, env: EnvType
) -> str:
    """Without its alignment, which would be an inline style."""
    return f"<{tokens[index].tag}>"


_parser = _Markdown("js-default", {"html": False, "breaks": True, "maxNesting": 24}).disable("image")
_parser.add_render_rule("link_open", _link)
_parser.add_render_rule("heading_open", _heading)
_parser.add_render_rule("heading_close", _heading)
_parser.add_render_rule("th_open", _cell)
_parser.add_render_rule("td_open", _cell)


@lru_cache(maxsize=512)
def markdown(text: str) -> Markup:
    """Only for a document that is shown with its source, since it drops characters.

    Raw HTML stays text, an image is only a link, and a link leads only to the web.
    """
    if len(text) > MARKDOWN_LIMIT:
        return Markup("<pre>{}</pre>").format(visible(text))
    return Markup(visible(_parser.render(text)))


def visible(text: str) -> str:
    return text if text.isprintable() else _UNSEEN.sub(lambda found: ascii(found[0])[1:-1], text)


def shown(value: object) -> object:
    """All that a template prints passes through here. A field's value, which must stay exact, uses `|e`."""
    return visible(value) if isinstance(value, str) and not isinstance(value, Markup) else value


def written(text: str) -> Markup:
    """A block of someone's words, with every character and line as it was."""
    return Markup('<div class="verbatim">{}</div>').format(visible(text))


def ticks(text: str) -> Markup:
    """Plain text with its `code` marked. The backticks stay, since they may be a shell's."""
    parts = re.split("(`[^`\n]+`)", visible(text))
    parts[1::2] = [Markup("<code>{}</code>").format(code) for code in parts[1::2]]
    return Markup().join(parts)


def duration(seconds: float | None) -> str:
    if seconds is None:
        return "\N{EN DASH}"
    size, unit = next(((size, unit) for size, unit in _UNITS if seconds >= size), (1, "s"))
    amount = seconds / size
    return f"{round(amount, 1 if amount < 10 else 0):g} {unit}"


def ago(at: float) -> str:
    passed = time.time() - at
    return next((f"{passed // size:.0f} {unit} ago" for size, unit in _UNITS if passed >= size), "just now")


def money(usd: float | None) -> str:
    return "\N{EN DASH}" if usd is None else f"${usd:,.2f}"


def words(name: str) -> str:
    return name.replace("_", " ").replace("-", " ")


def headline(text: str) -> str:
    """The first line. Only above more lines is a `# ` taken for a heading's mark."""
    first, _, rest = text.strip().partition("\n")
    return clipped(re.sub("^#+ +", "", first) if rest else first, 140)


FILTERS = {
    function.__name__: function
    for function in (markdown, visible, written, ticks, duration, ago, money, words, counted, headline)
}
