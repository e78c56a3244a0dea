"""What `rewrite` and `boost` make of a network. Both MindSpore and zoospore run this, as `ms`."""

import numpy as np


def results(ms, nn, rewrite, boost, network):
    x = ms.Tensor(np.linspace(-1, 1, 8, dtype=np.float32).reshape(2, 4))
    for weight in network.get_parameters():
        weight.set_data(ms.Tensor(np.sin(np.arange(weight.size)).reshape(weight.shape), ms.float32))
    tree = rewrite.SymbolTree.create(network)
    nodes = [
        (
            node.get_name(),
            node.get_node_type().name,
            str((node.get_targets(), node.get_args())),
            [each.get_name() for each in (*node.get_inputs(), *node.get_users())],
        )
        for node in tree.nodes()
    ]
    old = tree.get_node("relu_1")
    tree.replace(old, [old.create_call_cell(nn.Tanh(), old.get_targets(), old.get_args(), name="tanh")])
    edited = tree.get_network()(x).asnumpy().tolist()
    freezing = boost.GradientFreeze(2, 0, 0.7, 20)
    groups = [[each.name for each in group] for group in freezing.split_parameters_groups(network, 2)]
    sequences = [
        freezing.generate_freeze_index_sequence(count, kind, 0.7, 20) for count, kind in ((4, 0), (2, 1))
    ]
    normalised = boost.LessBN(network, fn_flag=True)
    names = sorted(each.name for each in normalised.get_parameters())
    return (nodes, groups, sequences, names), (edited, normalised(x).asnumpy().tolist())
