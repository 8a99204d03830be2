"""The board's figures, and how each agent's findings fared."""

from datetime import date

from graphcycle.app.board import views
from graphcycle.app.project import Project
from graphcycle.app.views import analytics
from graphcycle.console.pages import Fields, screen
from graphcycle.rules.events import Json

BARS = 12


def figures(project: Project, fields: Fields) -> Json:
    stats = views.stats(project)
    today = date.today()
    months = [divmod(today.year * 12 + today.month - back, 12) for back in range(BARS, 0, -1)]
    firsts = [date(year, month + 1, 1) for year, month in months]
    costs = sorted(stats["cost_usd"]["by_task"].items(), key=lambda each: -each[1])
    return {
        "stats": stats,
        "turns": views.TURNS,
        "months": [(f"{each:%b}", stats["velocity"].get(f"{each:%Y-%m}", 0)) for each in firsts],
        "costs": [each for each in costs[:BARS] if each[1]],
        "agents": analytics.by_agent(project),
        "runs_counted": analytics.RUNS_COUNTED,
    }


ROUTES = [screen("/analytics", "analytics.html", figures)]
