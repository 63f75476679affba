"""Run another optimiser, with its default settings, from file to file. Each imports only its own package.

usage: optimize_peers.py PEER IN OUT
"""

import sys


def run_onnxslim(source: str, target: str) -> None:
    import onnxslim

    onnxslim.slim(source, target)


def run_onnxsim(source: str, target: str) -> None:
    import onnx
    import onnxsim

    onnx.save(onnxsim.simplify(source)[0], target)


def run_onnxscript(source: str, target: str) -> None:
    from onnxscript import ir, optimizer

    ir.save(optimizer.optimize(ir.load(source)), target)


def run_onnxruntime(source: str, target: str) -> None:
    import onnxruntime as ort

    options = ort.SessionOptions()
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_BASIC
    options.optimized_model_filepath = target
    ort.InferenceSession(source, options, providers=["CPUExecutionProvider"])


PEERS = {"onnxslim": run_onnxslim, "onnxsim": run_onnxsim, "onnxscript": run_onnxscript, "onnxruntime": run_onnxruntime}

if __name__ == "__main__":
    PEERS[sys.argv[1]](*sys.argv[2:])
