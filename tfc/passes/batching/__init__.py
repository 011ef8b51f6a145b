"""`vmap`: a function of one element becomes a function of a batch of them, on a new first axis.

func @f(%x: [n], %w: [n])             func @f_batched(%x: [batch, n], %w: [n])
  %y = dot %x, %w : []        =>        %y = dot %x, %w : [batch]
"""

from tfc.passes.batching import control, custom, plain
from tfc.passes.batching.driver import BATCH_RULES, batch

__all__ = ["BATCH_RULES", "batch", "control", "custom", "plain"]
