import numpy as np
import pytest

from hypernext_engine.encoders.packing import pack


def test_in_tests_a_steady_kernel_refuses_other_types():
    lengths = np.array([3, 9, 1, 9, 2, 9])
    assert pack(lengths[::2].copy())[1] == (2, 3)
    for other in lengths[::2], lengths.astype(np.int32):
        with pytest.raises(TypeError):
            pack(other)
