"""The statements round a pai command: checked all together, then run one by one."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING

from pairun.base.errors import InputError
from pairun.base.feedback import Feedback
from pairun.config.settings import Settings
from pairun.job.build import build_job, tensorboard_dir
from pairun.language.places import Place, quoted
from pairun.language.statements import (
    AddResource,
    AlterPartition,
    CreateTable,
    DropTable,
    Pai,
    Statement,
    Unsupported,
    Use,
)

if TYPE_CHECKING:
    from pairun.warehouse.urls import Partition, TableRef

SUPPORTED = "pai, use, set, create table, drop table, alter table ... add | drop partition, and add file | archive | py"


def check(statements: Sequence[Statement], settings: Settings, feedback: Feedback) -> None:
    """Refuses what cannot run, and changes nothing. Variables must have been filled."""
    for statement in statements:
        if isinstance(statement, Unsupported):
            message = f"cannot run {quoted(statement.kind)}, so nothing was run\npairun runs {SUPPORTED}"
            raise statement.place.error(message)
    follows_a_job = False
    for statement in statements:
        if isinstance(statement, Pai):
            # Its notices are given when its turn comes.
            if tensorboard_dir(statement) is None:
                build_job(statement, settings, Feedback())
            follows_a_job = True
        elif isinstance(statement, Use):
            settings = _use(statement, settings)
        elif isinstance(statement, AddResource):
            if not follows_a_job:  # which may be what writes the file
                _check_resource(statement, settings)
        elif not isinstance(statement, Unsupported):
            _check_table_statement(statement, settings)
    if any(isinstance(statement, CreateTable) and statement.has_lifecycle for statement in statements):
        feedback.notice("lifecycle is ignored: a table stays until it is dropped")


def execute(statement: Statement, settings: Settings, feedback: Feedback) -> Settings:
    """Runs a statement that has passed `check`, other than pai. Gives the settings for those after it."""
    assert not isinstance(statement, Pai | Unsupported)
    if isinstance(statement, Use):
        return _use(statement, settings)
    with _pointing_at(statement.place):
        if isinstance(statement, AddResource):
            _add_resource(statement, settings, feedback)
        else:
            _change_table(statement, settings, feedback)
    return settings


@contextmanager
def _pointing_at(place: Place) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise place.error(str(error)) from None


def _use(statement: Use, settings: Settings) -> Settings:
    from pairun.warehouse.urls import checked_name

    with _pointing_at(statement.place):
        return settings._replace(project=checked_name(statement.project, "project"))


def _table(name: str, settings: Settings, partition: Partition = ()) -> TableRef:
    from pairun.warehouse.urls import make_table

    project, dot, table = name.rpartition(".")
    return make_table(project if dot else settings.project, table, partition)


def _check_table_statement(statement: CreateTable | DropTable | AlterPartition, settings: Settings) -> None:
    with _pointing_at(statement.place):
        for partition in statement.partitions if isinstance(statement, AlterPartition) else [()]:
            _table(statement.table, settings, partition)
    if isinstance(statement, CreateTable):
        _check_columns(statement, settings)


def _check_columns(statement: CreateTable, settings: Settings) -> None:
    from pairun.warehouse.types import declared_schema, parse_type

    for column in (*statement.columns, *statement.partition_keys):
        with _pointing_at(column.place):
            parse_type(column.type)
    with _pointing_at(statement.place):
        if statement.like:
            _table(statement.like, settings)
        else:
            declared_schema(*_declaration(statement))


def _declaration(statement: CreateTable) -> tuple[list[tuple[str, str]], list[str]]:
    return [(each.name, each.type) for each in statement.columns], [key.name for key in statement.partition_keys]


def _change_table(statement: CreateTable | DropTable | AlterPartition, settings: Settings, feedback: Feedback) -> None:
    from pairun.warehouse import catalog

    table = _table(statement.table, settings)
    if isinstance(statement, DropTable):
        catalog.drop_table(table, settings, statement.if_exists)
    elif isinstance(statement, AlterPartition):
        change = catalog.add_partition if statement.adds else catalog.drop_partition
        for partition in statement.partitions:
            change(_table(statement.table, settings, partition), settings, statement.lenient)
    elif statement.like:
        catalog.create_table_like(table, _table(statement.like, settings), settings, statement.if_not_exists)
    elif catalog.create_table(table, *_declaration(statement), settings, statement.if_not_exists):
        feedback.notice(f"created the table {table.name}")


def _check_resource(statement: AddResource, settings: Settings) -> None:
    from pairun.storage.filesystems import local_path, missing_file

    with _pointing_at(statement.place):
        path = local_path(statement.path, settings)
        if path is not None and not os.path.exists(path):
            raise missing_file(statement.path, settings, "the file to add")


def _add_resource(statement: AddResource, settings: Settings, feedback: Feedback) -> None:
    from pairun.storage.resources import add_resource

    url = add_resource(settings, settings.project, statement.path, statement.name, statement.overwrite)
    feedback.notice(f"added {url}")
