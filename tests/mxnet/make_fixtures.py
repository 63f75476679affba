"""Exports small Gluon models beside this file, each with NAME.npz: its inputs, and the outputs that MXNet gives.

Needs Python 3.10 with `mxnet==1.9.1` and `numpy<1.24`.
"""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import mxnet as mx
import numpy as np
from mxnet.gluon import HybridBlock, nn, rnn

STEPS, BATCH, WIDTH, WORDS = 5, 2, 4, 11


class Net(HybridBlock):  # type: ignore[misc]
    """Calls `forward(F, *layers, *inputs)`."""

    def __init__(self, forward: Callable[..., Any], *layers: Any) -> None:
        super().__init__()
        self.function = forward
        self.layers = layers
        for layer in layers:
            self.register_child(layer)

    def hybrid_forward(self, ops: Any, *inputs: Any) -> Any:
        return self.function(ops, *self.layers, *inputs)


def chain(*layers: Any) -> Any:
    net = nn.HybridSequential()
    net.add(*layers)
    return net


def export(name: str, net: Any, *inputs: Any) -> None:
    arrays = [mx.nd.array(each) for each in inputs]
    net.initialize()
    net.hybridize()
    net(*arrays)
    for parameter in net.collect_params().values():
        low = 0.5 if parameter.name.endswith("running_var") else -0.8
        parameter.set_data(mx.nd.array(np.random.uniform(low, 0.8, parameter.shape)))
    results = net(*arrays)
    prefix = Path(__file__).parent / name
    net.export(str(prefix))
    case = {"data" if len(arrays) == 1 else f"data{i}": each.asnumpy() for i, each in enumerate(arrays)}
    for i, each in enumerate(results if isinstance(results, (list, tuple)) else [results]):
        case[f"output{i}"] = each.asnumpy()
    np.savez(prefix, **case)


def with_states(_: Any, layer: Any, x: Any, *states: Any) -> list[Any]:
    y, finals = layer(x, list(states))
    return [y, *finals]


def classify(ops: Any, embed: Any, layer: Any, head: Any, words: Any) -> Any:
    y = layer(embed(ops.transpose(words)))
    ends = [ops.SequenceLast(y), y.slice_axis(axis=0, begin=0, end=1).squeeze(axis=0)]
    return ops.log_softmax(head(ops.concat(*ends, y.mean(axis=0), y.max(axis=0), dim=1)))


def reshape(ops: Any, layer: Any, x: Any) -> list[Any]:
    y = layer(x)
    targets = [(-1, 6), (0, -1), (-3, 0), (-3, -2), (0, 0, -4, 2, -1), (0, -3), (-2, 1), (-4, 1, -1, 0, 0)]
    return [
        *[y.reshape(target) for target in targets],
        y.flatten(),
        y.expand_dims(-1),
        y.transpose((2, 0, 1)),
        y.transpose(),
        y.slice_axis(axis=-1, begin=-4, end=None),
        *y.split(num_outputs=3, axis=2),
        ops.stack(*y.split(num_outputs=STEPS, axis=0, squeeze_axis=True), axis=1),
        ops.SequenceReverse(y),
        y.sum(axis=(0, 2), keepdims=True),
    ]


def activate(ops: Any, layer: Any, *rest: Any) -> list[Any]:
    y = layer(rest[-1]) * 4
    arithmetic = [ops.relu(y) + ops.tanh(y) * ops.sigmoid(y) - y, (2 - y) / 3 + 1, ops.broadcast_div(y - 1, y * y + 1)]
    softmaxes = [ops.softmax(y, axis=1, temperature=2), ops.SoftmaxActivation(y), ops.BlockGrad(ops.identity(y))]
    softmaxes += [ops.SoftmaxOutput(y, y, **flags) for flags in ({}, {"multi_output": True}, {"preserve_shape": True})]
    return [*[each(y) for each in rest[:-1]], *arithmetic, *softmaxes]


def main() -> None:
    np.random.seed(1)
    x = np.random.randn(STEPS, BATCH, WIDTH)
    words = np.random.randint(WORDS, size=(BATCH, STEPS))
    tagger = chain(
        nn.Embedding(WORDS, WIDTH),
        rnn.LSTM(3, 2, bidirectional=True, dropout=0.2),
        nn.Dropout(0.5),
        nn.Dense(5, flatten=False),
        nn.HybridLambda("softmax"),
    )
    export("tagger", tagger, words.T)
    export("gru", chain(rnn.GRU(3, 3, layout="NTC"), nn.Dense(4, "relu")), x)
    export("rnn_tanh", chain(rnn.RNN(3, 2, activation="tanh", bidirectional=True, input_size=WIDTH)), x)
    export("rnn_relu", chain(nn.Dense(3, flatten=False, use_bias=False), rnn.RNN(3, 1, activation="relu")), x)
    export("lstm_states", Net(with_states, rnn.LSTM(3, 3)), x, *np.random.randn(2, 3, BATCH, 3))
    export("gru_states", Net(with_states, rnn.GRU(3, 2, bidirectional=True)), x, np.random.randn(4, BATCH, 3))
    head = chain(nn.Dense(4), nn.BatchNorm(), nn.BatchNorm(scale=False), nn.Dense(3))
    export("classifier", Net(classify, nn.Embedding(WORDS, WIDTH), rnn.LSTM(3), head), words)
    export("reshapes", Net(reshape, rnn.GRU(6)), x)
    activations = [nn.Activation(kind) for kind in ["relu", "sigmoid", "tanh", "softrelu", "softsign"]]
    activations += [nn.LeakyReLU(0.1), nn.ELU(0.7), nn.SELU(), nn.GELU(), nn.Swish(), nn.LayerNorm()]
    export("activations", Net(activate, rnn.GRU(3), *activations), x)


if __name__ == "__main__":
    main()
