"""Every tool, with the most that it can do: `Tool(module.function, READS)`. `server.py` says how."""

from graphcycle.server import board_tools, run_tools, team_tools
from graphcycle.server.tool import EDITS, READS, Tool

TOOLS: list[Tool] = [
    Tool(run_tools.run_start, EDITS),
    Tool(run_tools.run_status, READS),
    Tool(run_tools.run_control, EDITS),
    Tool(run_tools.quality_gate, EDITS),
    Tool(run_tools.critique, EDITS),
    Tool(run_tools.triage, EDITS),
    Tool(run_tools.step, EDITS),
    Tool(run_tools.ask, EDITS),
    *team_tools.TOOLS,
    *board_tools.TOOLS,
]
