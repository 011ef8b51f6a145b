"""Turns pads, and the updates and concatenations that only shift or patch an array, into joins.

A join is read where it is used, as an elementwise op is. So a stencil is one pass over memory, however it is written.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from tfc.codegen.graph import nodes
from tfc.codegen.graph.graph import Graph
from tfc.codegen.graph.nodes import Node
from tfc.ir.dims import Dim, Shape
from tfc.ir.types import is_nearly_whole, replace_at

_MAX_PIECES = 3


def with_joins(graph: Graph) -> Graph:
    """It changes the nodes of `graph`."""
    for node in graph.nodes:
        joined = _as_join(node)
        node.op, node.operands = joined.op, joined.operands
    return replace(graph)


def _as_join(node: Node) -> Node:
    """Or `node` itself."""
    match node.op:
        case nodes.Pad(starts, strides) if set(strides) <= {1}:
            piece, fill = node.operands
            return _laid_over(_like(node, nodes.Broadcast(()), fill), piece, starts)
        case nodes.Update(starts, strides) if set(strides) <= {1}:
            if is_nearly_whole(node.operands[1].type.shape, node.type.shape):
                return _patched(node, starts)
        case nodes.Concatenate(axis) if _only_shifts(node):
            start: Dim = 0
            places = []
            for piece in node.operands:
                places.append(replace_at((0,) * node.type.rank, axis, start))
                start += piece.type.shape[axis]
            return _like(node, nodes.Join(tuple(places)), *node.operands)
    return node


def _like(model: Node, op: nodes.Op, *operands: Node) -> Node:
    return Node(op, model.type, list(operands), model.where, model.effects_before)


def _laid_over(background: Node, piece: Node, starts: Shape) -> Node:
    return _like(background, nodes.Join(((0,) * len(starts), starts)), background, piece)


def _only_shifts(node: Node) -> bool:
    """Otherwise it is cheaper to compute each piece in its own place, than all of them everywhere."""
    pieces = node.operands
    has_main_piece = any(is_nearly_whole(piece.type.shape, node.type.shape) for piece in pieces)
    return len(pieces) <= _MAX_PIECES and (has_main_piece or len(set(pieces)) == 1)


def _patched(update: Node, starts: Shape) -> Node:
    """`x[window] += y` reads `x` once, since -0.0 is added outside the window."""
    (x, piece), dtype = update.operands, update.type.dtype
    old, *added = piece.operands if piece.applies("add") and dtype.kind in "fc" else [piece]
    if not (added and isinstance(old.op, nodes.Slice) and old.op == update.op and old.operands == [x]):
        return _like(update, nodes.Join(((0,) * len(starts), starts)), x, piece)
    nothing = _like(
        update, nodes.Broadcast(()), Node(nodes.Constant(np.asarray(-np.zeros((), dtype))), x.type.with_shape(()))
    )
    return _like(update, nodes.Elementwise("add"), x, _laid_over(nothing, added[0], starts))
