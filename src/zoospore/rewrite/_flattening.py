"""Turns a function's body into statements that each do one thing, in the order in which Python would."""

from __future__ import annotations

import ast
from collections.abc import Sequence
from typing import TYPE_CHECKING

from zoospore._cell.cell import Cell
from zoospore._eager.tensor.parameter import Parameter
from zoospore.nn._layers.containers import CellList, SequentialCell
from zoospore.ops import Primitive
from zoospore.rewrite._statements import Block, NodeType, Slot, Statement, slots_in
from zoospore.rewrite._values import is_constant, is_path, value_of

if TYPE_CHECKING:
    from zoospore.rewrite._functions import Function

CONTAINERS = (CellList, SequentialCell)
#: These bind names or suspend in the middle of an expression, which is therefore not taken apart.
_TANGLED = (ast.NamedExpr, ast.Yield, ast.YieldFrom, ast.Await)
Slots = dict[int | str, Slot]


def _item_slots(owner: ast.AST, attribute: str) -> list[Slot]:
    return [
        Slot(item, "value") if isinstance(item := slot.get(), ast.Starred) else slot
        for slot in slots_in(owner, attribute)
    ]


def call_slots(call: ast.Call) -> Slots:
    keywords = {each.arg or f"**{at}": Slot(each, "value") for at, each in enumerate(call.keywords)}
    return dict([*enumerate(_item_slots(call, "args")), *keywords.items()])


def _shape(expression: ast.expr) -> tuple[NodeType, str, list[Slot], int | None]:
    """For all but a call: its kind, its name, its operands, and how many of those are always evaluated."""
    match expression:
        case ast.BinOp():
            name = f"binop_{type(expression.op).__name__.lower()}"
            return NodeType.MathOps, name, [Slot(expression, "left"), Slot(expression, "right")], None
        case ast.UnaryOp() if not is_constant(expression):
            name = f"unaryop_{type(expression.op).__name__.lower()}"
            return NodeType.MathOps, name, [Slot(expression, "operand")], None
        case ast.BoolOp():
            name = f"boolop_{type(expression.op).__name__.lower()}"
            return NodeType.MathOps, name, slots_in(expression, "values"), 1
        case ast.Compare():
            name = f"compare_{type(expression.ops[0]).__name__.lower()}"
            return NodeType.MathOps, name, [Slot(expression, "left"), *slots_in(expression, "comparators")], 2
        case ast.Tuple() | ast.List():
            return (
                NodeType.CallMethod,
                type(expression).__name__.lower(),
                _item_slots(expression, "elts"),
                None,
            )
        case ast.Dict():
            is_plain = all(key is not None and is_constant(key) for key in expression.keys)
            return NodeType.CallMethod, "dict", slots_in(expression, "values"), None if is_plain else 0
        case ast.Subscript():
            return (
                NodeType.CallMethod,
                "subscript_var",
                [Slot(expression, "value"), Slot(expression, "slice")],
                1,
            )
        case ast.Attribute() if not is_path(expression):
            return NodeType.CallMethod, "attribute_assign", [Slot(expression, "value")], None
    return NodeType.Python, type(expression).__name__, [], None


def _temporary(name: str) -> str:
    stem, _, operator = name.partition("_")
    base = operator if stem in ("binop", "unaryop", "boolop") else stem if stem == "compare" else name
    return f"{base.removesuffix('_var').removesuffix('_assign').lower()}_var"


class Flattener:
    def __init__(self, function: Function, block: Block) -> None:
        self._function, self._block, self._tree = function, block, block.tree

    def add(self, statements: Sequence[ast.stmt]) -> Block:
        for statement in statements:
            self._statement(statement)
        return self._block

    def _statement(self, syntax: ast.stmt) -> None:
        if isinstance(syntax, ast.AnnAssign) and syntax.value is not None:
            syntax = ast.Assign([syntax.target], syntax.value, lineno=0)
        if isinstance(syntax, ast.If | ast.For | ast.While):
            self._control_flow(syntax)
        elif isinstance(syntax, ast.Return):
            slots = [] if syntax.value is None else [Slot(syntax, "value")]
            self._simplify(slots)
            self._block.add(Statement(NodeType.Output, "return", syntax, slots=dict(enumerate(slots))))
        elif isinstance(syntax, ast.Assign) and not _is_tangled(syntax):
            self._assignment(syntax)
        elif not (isinstance(syntax, ast.Expr) and isinstance(syntax.value, ast.Constant)):
            self._block.add(Statement(NodeType.Python, type(syntax).__name__, syntax))

    def _control_flow(self, syntax: ast.If | ast.For | ast.While) -> None:
        slot = Slot(syntax, "iter" if isinstance(syntax, ast.For) else "test")
        # The test of a `while` is evaluated again and again.
        self._simplify([] if isinstance(syntax, ast.While) else [slot])
        parts = [
            (type(syntax).__name__.lower(), syntax.body),
            *[("else", syntax.orelse)] * bool(syntax.orelse),
        ]
        syntax.body, syntax.orelse = [], []
        for word, statements in parts:
            head = self._block.add(Statement(NodeType.ControlFlow, f"{word}_node", syntax, slots={0: slot}))
            head.body = Flattener(self._function, Block(self._tree, self._function)).add(statements)

    def _assignment(self, syntax: ast.Assign) -> None:
        statement, first = self._computation(syntax), syntax.targets[0]
        statement.targets = [
            *map(value_of, first.elts if isinstance(first, ast.Tuple | ast.List) else [first])
        ]
        self._block.add(statement)

    def _computation(self, syntax: ast.Assign) -> Statement:
        """The statement for an assignment, after those for its operands."""
        value = syntax.value
        if isinstance(value, ast.Call):
            return self._call(syntax, value)
        if is_path(value) and isinstance(found := self._function.resolve(value), CONTAINERS):
            return Statement(NodeType.CellContainer, ast.unparse(value), syntax, instance=found)
        if is_path(value) or is_constant(value):
            word = "constant" if is_constant(value) else type(value).__name__.lower()
            return Statement(NodeType.CallMethod, f"{word}_assign", syntax, slots={0: Slot(syntax, "value")})
        kind, name, slots, certain = _shape(value)
        self._simplify(slots[:certain])
        return Statement(kind, name, syntax, slots=dict(enumerate(slots)))

    def _call(self, syntax: ast.Assign, call: ast.Call) -> Statement:
        instance, callee, slots = self._function.resolve(call.func), call.func, call_slots(call)
        if is_path(callee):
            before = []
        else:
            before = [Slot(callee, "value") if isinstance(callee, ast.Attribute) else Slot(call, "func")]
        self._simplify([*before, *slots.values()])
        name = ast.unparse(call.func).rpartition(".")[2]
        return Statement(self._tree.kind_of_call(instance), name, syntax, slots=slots, instance=instance)

    def _is_simple(self, expression: ast.expr, calls_follow: bool) -> bool:
        if not is_path(expression):
            return is_constant(expression)
        found = self._function.resolve(expression)
        if isinstance(found, CONTAINERS):
            return False
        # A call that comes later in the expression may set the attribute.
        is_fixed = isinstance(expression, ast.Name) or isinstance(found, Parameter | Cell | Primitive)
        return is_fixed or not calls_follow

    def _simplify(self, slots: Sequence[Slot]) -> None:
        """Gives each of these operands a statement of its own, unless it is a name or a constant."""
        if any(_is_tangled(slot.get()) for slot in slots):
            return
        calls = [any(isinstance(each, ast.Call) for each in ast.walk(slot.get())) for slot in slots]
        for at, slot in enumerate(slots):
            if not self._is_simple(slot.get(), any(calls[at + 1 :])):
                target = ast.Name("", ast.Store())
                statement = self._computation(ast.Assign([target], slot.get(), lineno=0))
                is_read = statement.kind is NodeType.CellContainer and "." in statement.name
                wanted = statement.name.replace(".", "_") if is_read else _temporary(statement.name)
                target.id = self._tree.variables.unique(wanted)
                statement.targets = [value_of(target)]
                self._block.add(statement)
                slot.set(ast.Name(target.id))


def _is_tangled(syntax: ast.AST) -> bool:
    return any(isinstance(each, _TANGLED) for each in ast.walk(syntax))
