"""Members' text stays text, and fits."""

import re

from hypothesis import given
from hypothesis import strategies as st

from bot.views.excerpts import excerpt
from bot.views.text import fit_lines, plain
from tests.support.properties import seeded

pieces = st.sampled_from(
    [*"\\*_~|`[]<>#-\n\r a\u202e", "@everyone", "@here", "https://", "discord.gg/", "<t:1>", "<:e:1>"]
)


@seeded
@given(st.lists(pieces | st.text(max_size=2), max_size=20).map("".join), st.integers(1, 60))
def test_plain_text_fits_one_line_and_has_no_live_markup(text: str, limit: int) -> None:
    result = plain(text, limit)
    assert len(result) <= limit
    assert len(result.splitlines()) <= 1
    unescaped = re.sub(r"\\.", "¤", result)
    assert not re.search(r"[\\*_~|`\[\]<\u202e]|^[-#>]|://|discord\.gg|@everyone|@here", unescaped)


@seeded
@given(st.lists(st.text("ab", min_size=1, max_size=50), max_size=20), st.integers(30, 300))
def test_fitted_lines_fit_and_account_for_the_rest(lines: list[str], limit: int) -> None:
    text = fit_lines(lines, limit)
    kept = [line for line in text.splitlines() if not line.startswith("…")]
    assert len(text) <= limit
    assert kept == lines[: len(kept)]
    assert kept == lines or text.endswith(f"and {len(lines) - len(kept)} more")


@seeded
@given(st.text("ab _*\n", max_size=300), st.integers(1, 80), st.lists(st.sampled_from(["a", "ab"]), max_size=2))
def test_an_excerpt_fits(text: str, limit: int, words: list[str]) -> None:
    assert len(excerpt(text, limit, words)) <= limit
