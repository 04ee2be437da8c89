"""Statistics in words and as a chart."""

import io
from collections.abc import Callable, Sequence
from datetime import date, timedelta

from bot.rules import policy
from bot.rules.settings import GuildSettings
from bot.rules.states import Appeal, Status
from bot.store.reports import Stats
from bot.views.text import CERTAINTY, TITLES, counted
from engine import Category, Sensitivity


def describe_stats(stats: Stats) -> str:
    total = stats.by_status.total()
    if not total:
        return "No incidents."
    lines = [f"{counted(total, 'incident')}, {counted(stats.replies, 'public reply', 'public replies')}."]
    for category in Category:
        waiting, right, wrong = (stats.by_status[category, status] for status in Status)
        if count := waiting + right + wrong:
            reviewed = right + wrong
            precision = f"{right} of {reviewed} reviewed were confirmed" if reviewed else "none reviewed yet"
            if reviewed and category is not Category.REPORT:
                precision += f" (precision {right / reviewed:.0%})"
            lines.append(f"- **{TITLES[category].capitalize()}**: {count:,}; {precision}")
    if appeals := stats.appeals.total():
        lines.append(f"{counted(appeals, 'appeal')}, {stats.appeals[Appeal.OVERTURNED]} successful.")
    lines.append(
        "Most in " + ", ".join(f"<#{id_}> ({count:,})" for id_, count in stats.by_channel.most_common(3)) + "."
    )
    return "\n".join(lines)


def advice(stats: Stats, settings: GuildSettings, lineage: Callable[[int], Sequence[int]]) -> list[str]:
    """Settings that the verdicts speak for."""
    banter = [
        id_
        for id_ in policy.banter_channels(stats.attacks_by_channel)
        if Category.AD_HOMINEM not in settings.rules(lineage(id_)).checks_off
    ]
    lines = [
        f"Most attacks in <#{id_}> were dismissed. If they are play, use `/settings banter` there." for id_ in banter
    ]
    now, missed = settings.rules().sensitivity, stats.by_status[Category.REPORT, Status.CONFIRMED]
    if better := policy.better_sensitivity(now, stats.by_level, missed):
        why = "Nearly all cards were right, and members reported abuse that got none"
        if list(Sensitivity).index(better) < list(Sensitivity).index(now):
            why = f"Most cards that were only {CERTAINTY[now].lower()} were dismissed"
        lines.append(f"{why}. Try `/settings sensitivity` at **{better}**.")
    return lines


def draw_chart(stats: Stats, first: date, last: date) -> io.BytesIO:
    """Incidents per day as a PNG. Slow enough to belong in a thread."""
    from matplotlib.figure import Figure
    from matplotlib.ticker import MaxNLocator

    days = [first + timedelta(days=offset) for offset in range((last - first).days + 1)]
    figure = Figure(figsize=(6, 3), dpi=150, layout="constrained")
    axes = figure.subplots()
    below = [0] * len(days)
    for category in Category:
        counts = [stats.by_day[day, category] for day in days]
        if any(counts):
            axes.bar(range(len(days)), counts, bottom=below, color=category.traits.colour, label=TITLES[category])
            below = [height + count for height, count in zip(below, counts, strict=True)]
    ticks = range(len(days) - 1, -1, -(len(days) // 6 + 1))
    axes.set_xticks(ticks, [f"{days[tick].day} {days[tick]:%b}" for tick in ticks])
    axes.yaxis.set_major_locator(MaxNLocator(integer=True))
    axes.set_title("Incidents per day (UTC)", loc="left")
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside lower center", ncols=3, frameon=False)
    image = io.BytesIO()
    figure.savefig(image, format="png")
    image.seek(0)
    return image
