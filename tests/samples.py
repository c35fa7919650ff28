"""Problem builders and an adapter script that several test modules share."""

import shlex
import sys
import textwrap

import numpy as np

from kpca_audit.problem_kinds import get_problem_spec
from kpca_audit.problem_kinds.sampling import RandomSampler
from kpca_cases.kernels import Kernel
from kpca_cases.number_formats import NUMBER_FORMATS
from kpca_cases.problems import KernelPCAProblem

THREE_POINTS = np.array([[0.0], [1.0], [3.0]])
ADAPTER_TEMPLATE = """
import json, os, subprocess, sys, time
import numpy as np
from kpca_cases import protocol
from kpca_implementations.textbook import solve_kpca
for line in sys.stdin:
    problem = protocol.decode_request(json.loads(line))
    answer = {{k: v.tolist() for k, v in protocol.encode_answer(solve_kpca(problem)).items()}}
{}
    print(json.dumps(answer), flush=True)
"""


def build_problem(points=THREE_POINTS, kernel="linear", k=1, new_points=None, **parameters):
    points = np.asarray(points, dtype=float).reshape(len(points), -1)
    new_points = points[:0] if new_points is None else np.asarray(new_points, float).reshape(len(new_points), -1)
    return KernelPCAProblem(points, Kernel(kernel, **parameters), k, new_points)


def write_adapter(directory, injected_code="pass"):
    """Return the command of a correct adapter that runs `injected_code` before it prints each answer."""
    path = directory / "adapter.py"
    path.write_text(ADAPTER_TEMPLATE.format(textwrap.indent(injected_code, "    ")))
    return shlex.join([sys.executable, str(path)])


def generate_problem(kind, seed, index):
    """Return the problem that `hunt` generates at this `index`."""
    return get_problem_spec(kind).generate_problem(RandomSampler(seed, index), NUMBER_FORMATS["double"])
