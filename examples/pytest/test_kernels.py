"""Stands in for a kernel suite: sums that are rounded as each data type would round them."""

import struct

import pytest

FORMATS = {"f16": "e", "f32": "f", "f64": "d"}


def rounded(value: float, dtype: str) -> float:
    return struct.unpack(FORMATS[dtype], struct.pack(FORMATS[dtype], value))[0]


@pytest.mark.parametrize("dtype", FORMATS)
def test_sum(dtype):
    total = 0.0
    for _ in range(4096):
        total = rounded(total + 1.0, dtype)
    assert total == pytest.approx(4096)
