"""Building a network takes work in proportion to its size. Work is counted in calls."""

import sys

import pytest

import zoospore as ms
from zoospore import nn

VALUE = ms.Tensor([1.0])


class Leaf(nn.Cell):
    def __init__(self):
        super().__init__()
        self.w = ms.Parameter(VALUE)


def calls(work, *arguments):
    counted = []
    sys.setprofile(lambda frame, event, argument: counted.append(event))
    try:
        work(*arguments)
    finally:
        sys.setprofile(None)
    return len(counted)


def append_each(cells, kind=nn.CellList):
    layers = kind()
    for cell in cells:
        layers.append(cell)
    return layers


def append_to_a_sequence(cells):
    append_each(cells, nn.SequentialCell)


def extend_by_each(cells):
    layers = nn.CellList()
    for cell in cells:
        layers.extend([cell])


def insert_near_the_end(cells):
    layers = nn.CellList()
    for cell in cells:
        layers.insert(-1, cell)


def replace_each(cells):
    layers = nn.CellList([Leaf() for _ in cells])
    for at, cell in enumerate(cells):
        layers[at] = cell


def delete_from_the_end(cells):
    layers = nn.CellList(cells)
    while len(layers):
        del layers[-1]


def fill_a_dict(cells):
    layers = nn.CellDict()
    for at, cell in enumerate(cells):
        layers[f"layer{at}"] = cell


def assign_attributes(cells):
    net = nn.Cell()
    for at, cell in enumerate(cells):
        setattr(net, f"layer{at}", cell)
        setattr(net, f"group{at}", ms.ParameterTuple([ms.Parameter(VALUE)]))
        net.register_buffer(f"buffer{at}", VALUE)


@pytest.mark.parametrize("bare", [0, 0.5, 1], ids=["weights", "late weights", "no weights"])
@pytest.mark.parametrize(
    "build",
    [
        append_each,
        append_to_a_sequence,
        extend_by_each,
        insert_near_the_end,
        replace_each,
        delete_from_the_end,
        fill_a_dict,
        assign_attributes,
    ],
)
def test_four_times_the_cells_take_four_times_the_work(build, bare):
    small, large = ([nn.ReLU() if at < bare * n else Leaf() for at in range(n)] for n in (20, 80))
    assert calls(build, large) < 4.6 * calls(build, small)


def test_walking_a_deep_tree_takes_work_in_proportion_to_its_depth():
    def nested(depth):
        net = Leaf()
        for _ in range(depth):
            net = nn.SequentialCell(Leaf(), net)
        return net

    assert calls(nested(40).trainable_params) < 4.6 * calls(nested(10).trainable_params)


def test_positions_follow_every_change_of_the_members():
    cells = [nn.ReLU() for _ in range(6)]
    layers = nn.CellList(cells[:3])
    for change in (
        lambda: layers.append(cells[3]),
        lambda: layers.insert(1, cells[4]),
        lambda: layers.__delitem__(-2),
        lambda: layers._cells.move_to_end("0"),
        lambda: layers._cells.pop("2"),
        lambda: layers.insert_child_to_cell("last", cells[5]),
        lambda: layers.insert(2, nn.Tanh()),
    ):
        assert [layers[at] for at in range(len(layers))] == list(layers)
        change()
    assert [layers[at] for at in range(5)] == [cells[4], cells[3], layers[2], cells[0], cells[5]]


def test_the_prefix_is_where_the_first_two_members_agree():
    stages = nn.CellList([nn.CellList([Leaf()]), nn.CellList([nn.ReLU(), Leaf()])])
    stages.append(Leaf())
    assert [each.name for each in stages.get_parameters()] == ["0.0.w", "1.1.w", "2.w"]
