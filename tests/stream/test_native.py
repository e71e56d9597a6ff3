"""The native code of `model.push` on the cores that MicroPython runs on. The emulated board has only x64's."""

import numpy as np
import pytest

from packager.image.writer import write_image
from packager.plan.planner import Planner
from packager.target.catalog import load_target
from tests.micropython.native import push_natively
from tests.stream.models import gesture_case


@pytest.mark.slow
@pytest.mark.parametrize("name", ["pico-micropython", "esp32-c3-micropython", "esp32-micropython"])
def test_it_gives_the_last_windows_result(name):
    target = load_target(name)
    case = gesture_case(padding="SAME")
    readings = case.recording(3)
    image = write_image(Planner(case.stream, target.core.isa).fastest())
    (output,) = push_natively(target, image, readings)
    np.testing.assert_array_equal(output[0], case.each_window_alone(readings)[-1][0])
