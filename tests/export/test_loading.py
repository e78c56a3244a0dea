"""Files of MindSpore's older releases, and files with control flow, compute what their networks do."""

import pytest
from fixtures.mindir import networks
from helpers import FIXTURES, assert_close

import zoospore as ms
from zoospore import nn

FILES = {path.stem: path for path in sorted((FIXTURES / "mindir").glob("*.mindir"))}


def spoilt(stem, spoil):
    model = ms.load_mindir(FILES[stem])
    spoil(model)
    ms.save_mindir(model, "net")
    return ms.load("net.mindir")


@pytest.mark.parametrize("stem", FILES)
def test_a_file_computes_what_its_network_does(stem):
    name = stem.partition("-")[0]
    net, loaded = networks.network(name), nn.GraphCell(ms.load(FILES[stem]))
    assert sorted(loaded.parameters_dict()) == sorted(net.parameters_dict())
    for seed in range(6):
        assert_close(loaded(networks.batch(name, seed)), net(networks.batch(name, seed)), 1e-4)


@pytest.mark.parametrize("stem", ["Loop-1.6.2", pytest.param("Jumps-2.7.1", marks=pytest.mark.slow)])
def test_control_flow_compiles_to_one_graph_with_its_gradient(stem):
    name, loaded = stem.partition("-")[0], nn.GraphCell(ms.load(FILES[stem]))

    def gradient_of(net):
        return ms.value_and_grad(lambda x: net(x)[0].sum())

    compiled, before = ms.jit(gradient_of(loaded), fullgraph=True), ms.compile_count()
    for seed in range(6):
        x = networks.batch(name, seed)
        assert_close(compiled(x), gradient_of(networks.network(name))(x), 1e-4)
    assert ms.compile_count() == before + 1


def call_with_too_few_arguments(model):
    model.graph.node[-1].input.pop()


def call_an_input(model):
    model.graph.node[-1].op_type = f"REF::{model.graph.input[0].name}"


def unbalance_a_tuple(model):
    attributes = (attribute for node in model.graph.node for attribute in node.attribute)
    next(each for each in attributes if each.name == "stride").ref_attr_name += "]"


def claim_the_first_format(model):
    model.ClearField("ir_version")


@pytest.mark.parametrize(
    ("stem", "spoil", "message"),
    [
        ("Loop-1.6.2", call_with_too_few_arguments, "not a valid.*is called with 4 arguments"),
        ("Loop-1.6.2", call_an_input, "not covered: a call of a function that is itself an argument"),
        ("Images-1.1.0", unbalance_a_tuple, "not a valid.*'stride' do not match"),
        ("Images-1.1.0", claim_the_first_format, "not covered: the format of MindSpore 1.0"),
    ],
)
def test_a_refusal_names_its_cause(stem, spoil, message):
    with pytest.raises(RuntimeError, match=message):
        spoilt(stem, spoil)
