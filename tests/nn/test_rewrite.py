import pytest
from helpers import assert_close, floats, graph_is_slow, normal

import zoospore as ms
from zoospore import nn, ops
from zoospore.rewrite import (
    Node,
    NodeType,
    PatternEngine,
    PatternNode,
    Replacement,
    ScopedValue,
    SymbolTree,
    VarNode,
)

X = normal(2, 4)
name, constant = ScopedValue.create_naming_value, ScopedValue.create_variable_value


def halved(x):
    return x / 2


class Block(nn.Cell):
    def __init__(self):
        super().__init__()
        self.fc, self.act = nn.Dense(4, 4), nn.ReLU()

    def construct(self, x):
        return self.act(self.fc(x)) + x


class Net(nn.Cell):
    def __init__(self):
        super().__init__()
        self.fc, self.act, self.add = nn.Dense(4, 4), nn.ReLU(), ops.Add()
        self.tail = nn.SequentialCell(nn.Dense(4, 4), nn.ReLU(), Block())

    def negated(self, x):
        return -x

    def construct(self, x, scale=2):
        x = self.fc(x)
        x = self.act(x)
        if scale > 1:  # noqa: SIM108
            x = self.add(x, scale)
        else:
            x = self.negated(halved(x=x))
        return self.tail(x)


def names(nodes):
    return " ".join(node.get_name() for node in nodes)


def tanh(target="x", argument="x"):
    return Node.create_call_cell(nn.Tanh(), [target], [name(argument)], name="tanh")


def test_the_nodes_and_their_connections():
    tree = SymbolTree.create(Net())
    assert names(tree.nodes()) == "input_x input_scale fc act compare_gt if_node else_node tail return"
    kinds = {node.get_name(): node.get_node_type().name for node in tree.all_nodes(False)}
    wanted = {"fc": "CallCell", "add": "CallPrimitive", "halved": "CallFunction", "tail": "CellContainer"}
    assert kinds.items() >= (wanted | {"Block": "Tree", "binop_div": "MathOps", "return": "Output"}).items()
    act, add = tree.get_node("act"), tree.get_node("add")
    assert (names(act.get_inputs()), names(act.get_users()), act.get_instance_type()) == (
        "fc",
        "tail",
        nn.ReLU,
    )
    assert (add.get_targets(), add.get_args()) == ([name("x")], [name("x"), name("scale")])
    assert tree.get_node("halved").get_kwargs() == {"x": name("x")}
    block = tree.get_node("Block").get_sub_tree()
    assert "    fc_var = self.fc(x)\n        act_var = self.act(fc_var)\n" in block.get_code()
    assert (block.unique_name("fc_var"), block.unique_name(), block.get_node("tail")) == (
        "fc_var_1",
        "output",
        None,
    )


class Base(nn.Cell):
    def construct(self, x, *, shift=0):
        return x + shift


class Knotty(Base):
    def __init__(self):
        super().__init__()
        self.__count, self.blocks = 0, nn.CellList([Block(), Block()])

    def counted(self, x):
        self.__count += 1
        return x

    def construct(self, x, /, *rest, bias=X, mask=None, **options):
        """Its order of evaluation shows."""
        self.__count = 0
        total = self.__count + self.counted(x) * self.__count
        total += (mask is not None and mask.sum()) or 0
        first, *others = [self.counted(each)[..., :2] for each in (x, *rest)]
        for at, block in enumerate(self.blocks):
            if at == 5:
                break
            total: ms.Tensor = block(total).reshape(*x.shape)
        else:
            total = (doubled := total * 2) + doubled.abs()
        while self.counted(self.__count) < 5 < 6:
            total = total - 1 if others else total + 1
        total = Base.construct(self, total, **options) + super().construct(bias)
        return {"total": total, "parts": (first, *others, -self.__count)}


@graph_is_slow
def test_an_unedited_network_means_the_same(context_mode):
    network = Knotty()
    rewritten = SymbolTree.create(network).get_network()
    assert type(rewritten) is not Knotty and rewritten.parameters_dict() == network.parameters_dict()
    for args, kwargs in [((X,), {}), ((X, -X), {"mask": X, "shift": 3})]:
        assert_close(rewritten(*args, **kwargs), network(*args, **kwargs))


def test_closures_and_decorators_are_kept():
    offset = 1

    class Local(nn.Cell):
        @ms.jit
        def construct(self, x):
            x = x + offset
            return x  # noqa: RET504

    tree = SymbolTree.create(Local())
    tree.insert(
        tree.before("return"), Node.create_call_function(ops.mul, ["x"], [name("x"), constant(floats(3))])
    )
    offset = 2
    assert_close(tree.get_network()(floats(1)), 9)


@graph_is_slow
def test_insert_erase_and_replace(context_mode):
    network = Net()
    before, tree, extra = network(X), SymbolTree.create(network), nn.Dense(4, 4)
    tree.insert(tree.after("fc"), Node.create_call_cell(extra, ["x"], [name("x")], name="fc"))
    tree.replace(tree.get_node("act"), [tanh()])
    assert tree.erase("add").get_name() == "add" and tree.erase("add") is None
    edited = tree.get_network()
    assert_close(edited(X), network.tail(extra(network.fc(X)).tanh()))
    assert extra.weight.name == "fc_1.weight" and extra.weight.name in edited.parameters_dict()
    assert_close(network(X), before)


def test_edits_inside_functions_containers_and_sub_trees():
    network = Net()
    tree, block = SymbolTree.create(network), network.tail[2]
    tree.get_node("binop_div").set_arg(1, constant(4))
    tree.replace(tree.get_node("unaryop_usub"), [tanh("usub_var")])
    tree.replace(tree.get_node("ReLU"), [tanh()])
    inner = tree.get_node("Block").get_sub_tree()
    inner.get_node("binop_add").set_arg_by_node(1, inner.get_node("fc"))
    hidden = block.fc(network.tail[0]((network.act(network.fc(X)) / 4).tanh()).tanh())
    assert_close(tree.get_network()(X, 0), ops.relu(hidden) + hidden)
    assert "def halved_opt(x):" in tree.get_code() and "class BlockOpt(Block):" in tree.get_code()


def test_an_earlier_value_survives_the_reuse_of_its_name():
    network = Net()
    tree = SymbolTree.create(network)
    tree.get_node("tail").set_arg_by_node(0, tree.get_node("fc"))
    tree.insert(tree.after("input_scale"), Node.create_input("gain", constant(1)))
    product = Node.create_call_cell(ops.Mul(), ["tail_var"], [name("tail_var"), name("gain")])
    tree.insert(tree.after("tail"), product)
    assert_close(tree.get_network()(X, gain=3), network.tail(network.fc(X)) * 3)


class Fused(Replacement):
    def build(self, pattern, is_chain_pattern, matched):
        last, first = matched.values()
        fused = nn.SequentialCell(first.get_instance(), nn.Tanh())
        return [Node.create_call_cell(fused, last.get_targets(), first.get_args())]


@pytest.mark.parametrize(
    "pattern",
    [[nn.Dense, nn.ReLU], PatternNode("act", nn.ReLU, [PatternNode("fc", nn.Dense)])],
    ids=["chain", "tree"],
)
def test_patterns_are_replaced_everywhere(pattern):
    network = Net()
    tree, known = SymbolTree.create(network), list(network.parameters_dict())
    assert PatternEngine(pattern, Fused()).apply(tree) and not PatternEngine(pattern, Fused()).apply(tree)
    hidden = network.tail[0](network.fc(X).tanh() + 2).tanh()
    assert_close(tree.get_network()(X), network.tail[2].fc(hidden).tanh() + hidden)
    assert list(network.parameters_dict()) == known


def test_a_match_whose_middle_is_needed_stays():
    class Forked(Block):
        def construct(self, x):
            y = self.fc(x)
            x = self.act(y)
            if x.ndim:
                x = x + y
            return x

    pattern = PatternNode("act", nn.ReLU, [PatternNode("fc", nn.Dense, [VarNode()])])
    assert not PatternEngine(pattern, Fused()).apply(SymbolTree.create(Forked()))
    assert PatternEngine(pattern, Fused()).apply(SymbolTree.create(Block()))


def test_the_table_of_nodes(capsys):
    SymbolTree.create(Block()).print_node_tabulate()
    row = " ".join(capsys.readouterr().out.splitlines()[2].split())
    assert row == f"{NodeType.CallCell} fc fc_var = self.fc(x) [[0, ('input_x', 0)]] [[0, ('act', 0)]]"


@pytest.mark.parametrize(
    ("error", "words", "call"),
    [
        (TypeError, "Cell", lambda tree: SymbolTree.create(halved)),
        (ValueError, "no node", lambda tree: tree.after("absent")),
        (ValueError, "no node", lambda tree: tree.insert(SymbolTree.create(Net()).after("fc"), tanh())),
        (ValueError, "already", lambda tree: tree.insert(tree.after("act"), tree.get_node("fc"))),
        (ValueError, "no argument", lambda tree: tree.get_node("fc").set_arg(1, "x")),
        (ValueError, "before", lambda tree: tree.get_node("fc").set_arg_by_node(0, tree.get_node("act"))),
        (TypeError, "Tree", lambda tree: tree.get_node("fc").get_sub_tree()),
        (TypeError, "ScopedValue", lambda tree: Node.create_call_cell(nn.ReLU(), ["x"], ["x"])),
        (ValueError, "assign", lambda tree: tree.insert(tree.after("fc"), tanh("1"))),
    ],
)
def test_misuse(error, words, call):
    with pytest.raises(error, match=words):
        call(SymbolTree.create(Net()))
