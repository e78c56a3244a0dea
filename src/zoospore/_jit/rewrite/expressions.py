"""Rewrites expressions: reads, writes, calls and the operators that Python evaluates lazily."""

import ast
from typing import Any

from zoospore._jit.rewrite.syntax import RUNTIME, call, load, needs_own_frame, thunk

#: Their names in the `operator` module; for the last four, their words.
OPERATORS: dict[type[ast.AST], str] = {
    ast.Add: "add",
    ast.Sub: "sub",
    ast.Mult: "mul",
    ast.MatMult: "matmul",
    ast.Div: "truediv",
    ast.FloorDiv: "floordiv",
    ast.Mod: "mod",
    ast.Pow: "pow",
    ast.LShift: "lshift",
    ast.RShift: "rshift",
    ast.BitOr: "or",
    ast.BitXor: "xor",
    ast.BitAnd: "and",
    ast.USub: "neg",
    ast.UAdd: "pos",
    ast.Invert: "invert",
    ast.Eq: "eq",
    ast.NotEq: "ne",
    ast.Lt: "lt",
    ast.LtE: "le",
    ast.Gt: "gt",
    ast.GtE: "ge",
    ast.Is: "is",
    ast.IsNot: "is not",
    ast.In: "in",
    ast.NotIn: "not in",
}

#: The runtime's methods that fetch a value, and can leave a dict unguarded until it is indexed.
_LOOKUPS = ("named", "attributes", "items", "returned")


def nesting(*targets: ast.expr | None) -> int:
    """How many levels of a value these targets unpack."""
    levels = (1 + nesting(*t.elts) for t in targets if isinstance(t, ast.Tuple | ast.List))
    return max(levels, default=0)


def unpacked(value: ast.expr, *targets: ast.expr) -> ast.expr:
    depth = nesting(*targets)
    return call("unpacked", value, ast.Constant(depth)) if depth else value


def iterated(iterable: ast.expr, target: ast.expr) -> ast.expr:
    """What a loop that Python runs itself iterates over."""
    items, depth = call("iterable", iterable), nesting(target)
    return call("each_unpacked", items, ast.Constant(depth)) if depth else items


def _leave_unread(owner: ast.expr) -> None:
    """Says that a rewritten expression is only indexed, or appended to."""
    lookup = getattr(owner, "value", None) if isinstance(owner, ast.Attribute | ast.Subscript) else owner
    if isinstance(lookup, ast.Call) and getattr(lookup.func, "attr", None) in _LOOKUPS:
        lookup.args.append(ast.Constant(True))


class Expressions(ast.NodeTransformer):
    #: The first parameter of the enclosing function, which `super()` needs.
    first_parameter: str | None = None

    def visit(self, node: ast.AST) -> Any:
        result = super().visit(node)
        for new in result if isinstance(result, list) else [result]:
            ast.copy_location(new, node)
        return result

    def test(self, node: ast.expr) -> ast.expr:
        """An expression of which only the truth matters, so `x.sum() > 0 and flag` has a single type."""
        if isinstance(node, ast.BoolOp) and not needs_own_frame(*node.values[1:]):
            return ast.copy_location(self._lazy(node, [self.test(value) for value in node.values]), node)
        return ast.copy_location(call("truth", self.visit(node)), node)

    def _lazy(self, node: ast.BoolOp, values: list[ast.expr]) -> ast.expr:
        helper = "both" if isinstance(node.op, ast.And) else "either"
        return call(helper, values[0], *map(thunk, values[1:]))

    def visit_Name(self, node: ast.Name) -> ast.expr:
        return (
            call("named", ast.Constant(node.id), node)
            if isinstance(node.ctx, ast.Load) and node.id != RUNTIME
            else node
        )

    def visit_Attribute(self, node: ast.Attribute) -> ast.expr:
        if not (isinstance(node.value, ast.Name) and node.value.id == RUNTIME):
            node.value = ast.copy_location(call("attributes", self.visit(node.value)), node)
        return node

    def visit_Subscript(self, node: ast.Subscript) -> ast.expr:
        owner = self.visit(node.value)
        if isinstance(node.ctx, ast.Load):
            _leave_unread(owner)
        node.value, node.slice = ast.copy_location(call("items", owner), node), self.visit(node.slice)
        return node

    def visit_Starred(self, node: ast.Starred) -> ast.expr:
        self.generic_visit(node)
        node.value = call("iterable", node.value) if isinstance(node.ctx, ast.Load) else node.value
        return node

    def visit_YieldFrom(self, node: ast.YieldFrom) -> ast.expr:
        node.value = call("iterable", self.visit(node.value))
        return node

    def visit_keyword(self, node: ast.keyword) -> ast.keyword:
        self.generic_visit(node)
        node.value = node.value if node.arg else call("mapping", node.value)
        return node

    def visit_comprehension(self, node: ast.comprehension) -> ast.comprehension:
        self.generic_visit(node)
        node.iter, node.ifs = iterated(node.iter, node.target), [call("tested", test) for test in node.ifs]
        return node

    def visit_Call(self, node: ast.Call) -> ast.expr:
        if (
            isinstance(node.func, ast.Name)
            and node.func.id == "super"
            and not node.args
            and self.first_parameter
        ):
            # The block may move into a function of its own, where the bare form would find no `self`.
            return ast.Call(node.func, [load("__class__"), load(self.first_parameter)], [])
        if isinstance(node.func, ast.Attribute) and getattr(node.func.value, "id", None) == RUNTIME:
            return node
        self.generic_visit(node)
        match node.func:
            case ast.Attribute(attr="append", value=ast.Call(args=[owner])):
                _leave_unread(owner)
            case ast.Subscript(value=ast.Call(func=ast.Attribute() as lookup)):
                lookup.attr = "callables"
        node.func = ast.copy_location(call("callee", node.func), node)
        return call("returned", node)

    def _made(self, node: ast.expr) -> ast.expr:
        self.generic_visit(node)
        return node if isinstance(getattr(node, "ctx", None), ast.Store | ast.Del) else call("made", node)

    visit_List = visit_Set = visit_ListComp = visit_DictComp = visit_SetComp = visit_GeneratorExp = _made

    def visit_Dict(self, node: ast.Dict) -> ast.expr:
        self.generic_visit(node)
        node.values = [
            v if key else call("mapping", v) for key, v in zip(node.keys, node.values, strict=True)
        ]
        return call("made", node)

    def _operate(self, operator: ast.AST, *operands: ast.expr) -> ast.expr:
        return call("operate", ast.Constant(OPERATORS[type(operator)]), *map(self.visit, operands))

    def visit_BinOp(self, node: ast.BinOp) -> ast.expr:
        return self._operate(node.op, node.left, node.right)

    def visit_BoolOp(self, node: ast.BoolOp) -> ast.AST:
        values = [self.visit(value) for value in node.values]
        if needs_own_frame(*values[1:]):
            return ast.BoolOp(node.op, [call("tested", value) for value in values])
        return self._lazy(node, values)

    def visit_UnaryOp(self, node: ast.UnaryOp) -> ast.AST:
        if isinstance(node.op, ast.Not):
            return call("negate", self.test(node.operand))
        return node if isinstance(node.operand, ast.Constant) else self._operate(node.op, node.operand)

    def tested_by_python(self, node: ast.If | ast.While | ast.IfExp) -> ast.AST:
        self.generic_visit(node)
        node.test = call("tested", node.test)
        return node

    def visit_IfExp(self, node: ast.IfExp) -> ast.AST:
        if needs_own_frame(node.body, node.orelse):
            return self.tested_by_python(node)
        return call(
            "choose", self.test(node.test), thunk(self.visit(node.body)), thunk(self.visit(node.orelse))
        )

    def visit_Compare(self, node: ast.Compare) -> ast.AST:
        if len(node.ops) == 1:
            relation = ast.Constant(OPERATORS[type(node.ops[0])])
            return call("relate", relation, self.visit(node.left), self.visit(node.comparators[0]))
        if needs_own_frame(*node.comparators):
            self.generic_visit(node)
            node.left = call("compared", node.left)
            node.comparators = [call("compared", side) for side in node.comparators]
            return node
        links = [
            ast.Tuple([ast.Constant(OPERATORS[type(op)]), thunk(self.visit(right))], ast.Load())
            for op, right in zip(node.ops, node.comparators, strict=True)
        ]
        return call("compare", self.visit(node.left), *links)

    def visit_JoinedStr(self, node: ast.JoinedStr) -> ast.expr:
        return call("join", *map(self.visit, node.values))

    def visit_FormattedValue(self, node: ast.FormattedValue) -> ast.expr:
        spec = self.visit(node.format_spec) if node.format_spec else ast.Constant("")
        return call("formatted", self.visit(node.value), ast.Constant(node.conversion), spec)

    def visit_match_case(self, node: ast.match_case) -> ast.match_case:
        # A pattern is not an expression.
        node.guard = node.guard and call("tested", self.visit(node.guard))
        return node

    def visit_arg(self, node: ast.arg) -> ast.arg:
        node.annotation = None
        return node
