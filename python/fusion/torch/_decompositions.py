"""The ops that PyTorch spells for us, in ops that have rules."""

import functools
from collections.abc import Callable
from typing import Any

import torch
from torch._decomp import get_decompositions

from ._foreach import get_foreach_decompositions
from ._scalars import only_if_ordinary

# These only move, count or classify elements, and so hold for any type.
EXACT = """
    _chunk_cat alias_copy aminmax channel_shuffle count_nonzero diag_embed diagonal_copy expand_copy
    eye im2col isneginf isposinf narrow_copy permute_copy pixel_shuffle pixel_unshuffle
    reflection_pad1d reflection_pad2d replication_pad1d replication_pad2d rot90
    split_with_sizes_copy squeeze_copy t_copy transpose_copy unbind_copy unsqueeze_copy
    view_copy zero
"""
# These compute in f32 and round once, as PyTorch's own kernels do.
ON_FLOATS = """
    _batch_norm_with_update_functional _native_batch_norm_legit _native_batch_norm_legit_functional
    _native_batch_norm_legit_no_training _prelu_kernel addcdiv addcmul addr celu deg2rad dist elu
    elu_backward frac glu glu_backward hardsigmoid hardsigmoid_backward hardswish hardswish_backward
    hardtanh_backward heaviside huber_loss lerp log_sigmoid_backward log_sigmoid_forward logaddexp
    logaddexp2 logsumexp mish mish_backward mse_loss mse_loss_backward nan_to_num nansum
    native_batch_norm_backward norm rad2deg smooth_l1_loss softshrink special_entr special_xlog1py
    threshold trace xlogy
"""


def find(names: str) -> dict[Any, Callable[..., Any]]:
    return dict(get_decompositions([getattr(torch.ops.aten, name) for name in names.split()]))


@functools.cache
def list_decompositions() -> dict[Any, Callable[..., Any]]:
    on_floats = {op: only_if_ordinary(op, each) for op, each in find(ON_FLOATS).items()}
    return find(EXACT) | on_floats | get_foreach_decompositions()
