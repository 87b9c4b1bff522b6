"""The arithmetic of discrete choices at the policy's output. docs/fused.md derives the gradient.

`branches` has a row for each: its first choice, its number of choices, how many of them are ranked,
and its first column in `ranked`, `log_shares` and the like, which hold one for each of those.
The choices are the last columns of the noise, the observation's mask and the action alike.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sac_cli.jit.kernels import INT, MATRIX, ROW, WORDS, kernel
from sac_cli.learners.contract import RULED_OUT
from sac_cli.state import Array

Table = NDArray[np.int64]

_RULED_OUT, _ZERO = np.array([RULED_OUT, 0], np.float32)


def _log_softmax(values: Array) -> Any:
    """In place. Returns minus the entropy."""
    largest, total, mean = values[0], _ZERO, _ZERO
    for k in range(len(values)):
        largest = values[k] if values[k] > largest else largest
    for k in range(len(values)):
        values[k] -= largest
        share = math.exp(values[k])
        total, mean = total + share, mean + share * values[k]
    log_total = math.log(total)
    for k in range(len(values)):
        values[k] -= log_total
    return mean / total - log_total


def _offer(choice: int, logit: float, normal: float, scores: Array, best: Table) -> None:
    """Keeps the best of the choices so far in order, each with its logit plus Gumbel noise."""
    at = min(choice, len(best))
    if at == len(best) and logit + 1 + max(normal, 0) * (1 + normal / 2) < scores[at - 1]:
        return  # That bound on the noise spares most of many choices their logarithms.
    score = np.float32(logit - math.log(-math.log(0.5 * math.erfc(-normal / math.sqrt(2)))))
    while at and score > scores[at - 1]:
        if at < len(best):
            scores[at], best[at] = scores[at - 1], best[at - 1]
        at -= 1
    if at < len(best):
        scores[at], best[at] = score, choice


@kernel(WORDS, MATRIX, MATRIX, MATRIX, MATRIX, WORDS, MATRIX, ROW, ROW)
def rank(
    branches: Table,
    head: Array,
    noise: Array,
    observation: Array,
    scratch: Array,
    ranked: Table,
    log_shares: Array,
    log_prob: Array,
    entropy_masked: Array,
) -> None:
    """Draws each branch's candidates without replacement, and adds its part to `log_prob`."""
    choices, lost = scratch.shape[1], 0.0
    logits = 2 * (noise.shape[1] - choices)  # After the means and log σ.
    for i in range(len(head)):
        for b in range(len(branches)):
            start, count, ranks, first = (
                branches[b, 0],
                branches[b, 1],
                branches[b, 2],
                branches[b, 3],
            )
            log_p, perturbed, allowed = scratch[0, :count], scratch[1, :count], 0
            best = ranked[i, first : first + ranks]
            for k in range(count):
                back = start + k - choices
                allowed += observation[i, back] != 0
                log_p[k] = head[i, logits + start + k] if observation[i, back] else _RULED_OUT
                _offer(k, log_p[k], noise[i, back], perturbed[:ranks], best)
            log_prob[i] += _log_softmax(log_p)
            if allowed < count:
                lost += math.log(count / allowed)
            for r in range(ranks):
                log_shares[i, first + r] = log_p[best[r]]
                best[r] += start
            if ranks < count:
                _log_softmax(log_shares[i, first : first + ranks])
    entropy_masked[0] = lost / len(head)


@kernel(WORDS, WORDS, INT, MATRIX)
def choose(branches: Table, ranked: Table, choices: int, action: Array) -> None:
    for i in range(len(action)):
        row = action[i, action.shape[1] - choices :]
        row[:] = 0
        for b in range(len(branches)):
            row[ranked[i, branches[b, 3]]] = 1


@kernel(WORDS, INT, INT, INT, MATRIX)
def replace(ranked: Table, drawn: int, other: int, choices: int, inputs: Array) -> None:
    """In a critic's inputs, one column of `ranked` for another."""
    for i in range(len(inputs)):
        inputs[i, ranked[i, drawn] - choices], inputs[i, ranked[i, other] - choices] = 0, 1


@kernel(MATRIX, INT, MATRIX, MATRIX)
def add_share(log_shares: Array, candidate: int, values: Array, total: Array) -> None:
    """The first candidate starts the sum."""
    for i in range(len(total)):
        share = math.exp(log_shares[i, candidate])
        for j in range(total.shape[1]):
            total[i, j] = share * values[i, j] + (total[i, j] if candidate else _ZERO)


@kernel(MATRIX, MATRIX, INT, MATRIX)
def advantage(value: Array, drawn: Array, column: int, advantages: Array) -> None:
    for i in range(len(value)):
        advantages[i, column] = value[i, 0] - drawn[i, 0]


@kernel(WORDS, WORDS, MATRIX, MATRIX, ROW, INT, MATRIX)
def backward(
    branches: Table,
    ranked: Table,
    log_shares: Array,
    advantages: Array,
    alpha: Array,
    logits: int,
    d_head: Array,
) -> None:
    for i in range(len(d_head)):
        d_logits = d_head[i, logits:]
        d_logits[:] = 0
        for b in range(len(branches)):
            first, mean = branches[b, 3], _ZERO
            for r in range(first, first + branches[b, 2]):
                d_logits[ranked[i, r]] = share = math.exp(log_shares[i, r])
                mean += share * (alpha[0] * log_shares[i, r] - advantages[i, r])
            for r in range(first, first + branches[b, 2]):
                cost = alpha[0] * log_shares[i, r] - advantages[i, r]
                d_logits[ranked[i, r]] *= (cost - mean) / len(d_head)
