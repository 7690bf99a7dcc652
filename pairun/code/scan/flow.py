"""Judges how likely each node of a module is to run."""

from __future__ import annotations

import ast
import re
from collections.abc import Collection, Iterator
from typing import NamedTuple

from pairun.code.scan.conditions import ALWAYS, NEVER, both, written
from pairun.code.scan.summary import GUARDED, POSSIBLE, SURE, UNREACHED

_ABOUT_VERSIONS = re.compile(
    r"__version__|VERSION|version_info|hexversion|python_version\w*|executing_eagerly|find_spec|TYPE_CHECKING"
    r"|(?i:(\w*_)?(py|python|tf|tensorflow)_?(v?[123]\d*|major|ver|version)(_\w*)?)"
)
_ABOUT_PLATFORM = ("sys.version", "sys.platform", "os.name", "platform.system")
_PROBING_ERRORS = {"ImportError", "ModuleNotFoundError", "AttributeError", "NameError"}
_BROAD_ERRORS = {"Exception", "BaseException"}
_MODULE, _ANONYMOUS = "<module>", "<anonymous>"


def asks_for_pai(node: ast.AST) -> bool:
    """Whether this looks for the mark of PAI's build, as `"PAI" in tf.__version__` does."""
    match node:
        case ast.Compare(ast.Constant(str(mark)), [ast.In() | ast.NotIn()], [version]):
            pass
        case ast.Call(ast.Attribute(version, "find" | "count" | "endswith"), [ast.Constant(str(mark))]):
            pass
        case _:
            return False
    names = (getattr(part, "attr", getattr(part, "id", "")) for part in ast.walk(version))
    return mark.upper() == "PAI" and any("version" in name.lower() for name in names)


class Reach(NamedTuple):
    likelihood: int = SURE
    condition: str = ALWAYS  # what guarded code has asked; NEVER if it has only tried
    is_in_try: bool = False
    scope: str = _MODULE


def reaches(tree: ast.Module, is_entry: bool) -> Iterator[tuple[ast.AST, Reach]]:
    """A function's body is sure only if sure code of the same module calls it."""
    nodes = list(_Flow(tree, is_entry).walk())
    calls: dict[str, set[str]] = {}
    for node, reach in nodes:
        if isinstance(node, ast.Call) and reach.likelihood == SURE:
            calls.setdefault(reach.scope, set()).update(_called_functions(node))
    sure_scopes, pending = set(), [_MODULE]
    while pending:
        sure_scopes.add(scope := pending.pop())
        pending += calls.pop(scope, ())
    for node, reach in nodes:
        if reach.is_in_try and isinstance(node, ast.Import | ast.ImportFrom):
            yield node, reach._replace(likelihood=GUARDED, condition=NEVER)
        else:
            yield node, reach if reach.scope in sure_scopes else _limited(reach, POSSIBLE)


def _limited(reach: Reach, limit: int, test: ast.expr | None = None, holds: bool = True) -> Reach:
    """A guard with no `test` is one that no runtime's facts can decide."""
    if limit == GUARDED:
        condition = both(reach.condition, NEVER if test is None else written(test, holds))
        return reach._replace(likelihood=GUARDED, condition=condition)
    return reach if reach.likelihood <= limit else reach._replace(likelihood=limit)


def dotted_name(node: ast.AST) -> str | None:
    """`a.b.c` for a chain of attributes that starts at a plain name."""
    parts = []
    while isinstance(node, ast.Attribute):
        parts.append(node.attr)
        node = node.value
    return ".".join([node.id, *reversed(parts)]) if isinstance(node, ast.Name) else None


class _Flow:
    def __init__(self, tree: ast.Module, is_entry: bool) -> None:
        self._tree = tree
        self._is_entry = is_entry
        self._imported: set[str] = set()
        self._version_names: set[str] = set()
        for node in ast.walk(tree):
            if isinstance(node, ast.Import):
                self._imported.update(alias.asname or alias.name.partition(".")[0] for alias in node.names)
            elif isinstance(node, ast.Assign) and self._asks_version(node.value):
                targets = (part for target in node.targets for part in ast.walk(target))
                self._version_names.update(part.id for part in targets if isinstance(part, ast.Name))

    def walk(self) -> Iterator[tuple[ast.AST, Reach]]:
        """With a stack of its own, since generated code nests deeper than Python recurses."""
        stack: list[tuple[ast.AST, Reach]] = [(self._tree, Reach())]
        while stack:
            yield (item := stack.pop())
            stack += reversed(list(self._children(*item)))

    def _children(self, node: ast.AST, outer: Reach) -> Iterator[tuple[ast.AST, Reach]]:
        for field, value in ast.iter_fields(node):
            children = [
                child for child in (value if isinstance(value, list) else [value]) if isinstance(child, ast.AST)
            ]
            if not children or field == "ctx":
                continue
            reach = _limited(outer, self._limit(node, field), getattr(node, "test", None), holds=field == "body")
            if field == "body" and isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda):
                reach = reach._replace(scope=getattr(node, "name", _ANONYMOUS), is_in_try=False)
            elif field == "body" and isinstance(node, ast.Try) and node.handlers:
                reach = reach._replace(is_in_try=True)
            for child in children:
                is_method = isinstance(node, ast.ClassDef) and isinstance(child, ast.FunctionDef)
                yield child, _limited(reach, POSSIBLE) if is_method else reach
                if isinstance(child, ast.If | ast.Try):
                    reach = _limited(reach, self._limit_after(child))

    def _limit(self, node: ast.AST, field: str) -> int:
        """The most that can be said for the children in one field of `node`."""
        if isinstance(node, ast.If | ast.IfExp) and field != "test":
            if _tests_for_main(node.test):
                return SURE if self._is_entry == (field == "body") else UNREACHED
            is_constant = isinstance(node.test, ast.Constant) and node.test.value is not None
            return GUARDED if is_constant or self._asks_version(node.test) else POSSIBLE
        if isinstance(node, ast.BoolOp):
            return GUARDED if self._asks_version(node) else POSSIBLE
        if isinstance(node, ast.Try) and node.handlers and field != "finalbody":
            return GUARDED if _is_probe(node) else POSSIBLE
        if isinstance(node, ast.With) and any(_suppresses(item.context_expr) for item in node.items):
            return GUARDED
        is_loop_body = isinstance(node, ast.For | ast.While) and field in ("body", "orelse")
        return POSSIBLE if is_loop_body or isinstance(node, ast.match_case) else SURE

    def _limit_after(self, statement: ast.If | ast.Try) -> int:
        """What follows a branch that leaves is itself a branch."""
        branches = [statement.body, statement.orelse, *(handler.body for handler in getattr(statement, "handlers", ()))]
        endings = [branch[-1] for branch in branches if branch]
        if any(isinstance(ending, ast.Return) for ending in endings):
            return GUARDED if isinstance(statement, ast.If) and self._asks_version(statement.test) else POSSIBLE
        return POSSIBLE if any(map(_exits, endings)) else SURE

    def _asks_version(self, expression: ast.AST) -> bool:
        for node in ast.walk(expression):
            if isinstance(node, ast.Name) and (node.id in self._version_names or _ABOUT_VERSIONS.fullmatch(node.id)):
                return True
            if isinstance(node, ast.Attribute) and (
                _ABOUT_VERSIONS.fullmatch(node.attr) or dotted_name(node) in _ABOUT_PLATFORM
            ):
                return True
            if isinstance(node, ast.Call) and _looks_into_module(node, self._imported):
                return True
        return False


def _exits(statement: ast.stmt) -> bool:
    value = statement.value if isinstance(statement, ast.Expr) else None
    return isinstance(value, ast.Call) and (dotted_name(value.func) or "").endswith("exit")


def _looks_into_module(call: ast.Call, modules: Collection[str]) -> bool:
    subject = dotted_name(call.args[0]) if call.args else None
    return dotted_name(call.func) in ("hasattr", "dir") and (subject or "").partition(".")[0] in modules


def _tests_for_main(test: ast.expr) -> bool:
    return isinstance(test, ast.Compare) and isinstance(test.ops[0], ast.Eq) and dotted_name(test.left) == "__name__"


def _is_probe(statement: ast.Try) -> bool:
    """Whether a `try` asks if something exists. A catch-all round a long stretch of work does not."""
    caught: set[str | None] = set()
    for handler in statement.handlers:
        kinds = handler.type.elts if isinstance(handler.type, ast.Tuple) else [handler.type]
        caught.update(dotted_name(kind) if kind else "BaseException" for kind in kinds)
    only_imports = all(isinstance(part, ast.Import | ast.ImportFrom) for part in statement.body)
    is_brief = len(statement.body) <= 3 and not any(hasattr(part, "body") for part in statement.body)
    return bool(caught & _PROBING_ERRORS or (caught & _BROAD_ERRORS and (only_imports or is_brief)))


def _suppresses(manager: ast.expr) -> bool:
    return isinstance(manager, ast.Call) and (dotted_name(manager.func) or "").endswith("suppress")


def _called_functions(call: ast.Call) -> list[str]:
    name = dotted_name(call.func) or _ANONYMOUS + "()"
    if name.split(".")[-2:] == ["app", "run"]:
        given = [*call.args[:1], *(keyword.value for keyword in call.keywords if keyword.arg == "main")]
        return [dotted_name(given[0]) or "main"] if given else ["main"]
    return [name]
