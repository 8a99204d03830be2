"""The board's figures, and how each agent's findings fared."""

from datetime import date
from operator import itemgetter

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
    costs = sorted(stats["cost_usd"]["by_task"].items(), key=itemgetter(1), reverse=True)
    return {
        "stats": stats,
        "turns": views.TURNS,
        "months": [(f"{first:%b}", stats["velocity"].get(f"{first:%Y-%m}", 0)) for first in firsts],
        "costs": [(task, usd) for task, usd in costs[:BARS] if usd],
        "agents": analytics.by_agent(project),
        "runs_counted": analytics.RUNS_COUNTED,
    }


ROUTES = [screen("/analytics", "analytics.html", figures)]
