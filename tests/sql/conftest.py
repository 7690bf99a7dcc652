import pytest

from pairun.base.feedback import Feedback
from pairun.language.statements import Query
from pairun.language.text import parse_text
from pairun.language.variables import fill
from pairun.runner import console
from pairun.runner.answers import answer


def runner_of(warehouse):
    def run(text, **variables):
        """Gives the rows of the last query."""
        rows = None
        for statement in (fill(each, variables) for each in parse_text(text)):
            if isinstance(statement, Query):
                rows = answer(statement, warehouse.settings, as_data=True).rows
            else:
                console.change(statement, warehouse.settings, Feedback())
        return rows

    return run


@pytest.fixture
def sql(folder_warehouse):
    return runner_of(folder_warehouse)


@pytest.fixture
def sql_anywhere(warehouse):
    return runner_of(warehouse)
