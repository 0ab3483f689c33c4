"""Failures that the user is told about in plain lines, without a traceback."""


class Failure(Exception):
    """One line per problem."""

    exit_status = 1

    def __init__(self, *problems: str) -> None:
        super().__init__(*problems)
        self.problems = problems

    def __str__(self) -> str:
        return "\n".join(self.problems)


class BadInput(Failure):
    """Each line names the file, the place and the fix."""

    exit_status = 2
