"""What is raised when the journal is not what was written."""

from graphcycle.errors import Refused


class Damaged(Refused):
    """`position` is the first event that cannot be trusted."""

    def __init__(self, problem: str, position: int | None = None) -> None:
        super().__init__(
            f"The journal is damaged: {problem}. Nothing was changed. "
            "`graphcycle journal verify` shows what is sound and how to carry on."
        )
        self.problem, self.position = problem, position
