"""Times `predict_real` against `run` in MicroPython on the emulated Pico, by the chip's own clock.

python -m tests.pico.time_real_values MODEL
"""

import sys
import tempfile
import zipfile
from pathlib import Path
from unittest import mock

from packager import api
from packager.deploy.micropython import repl
from packager.device.port import open_port
from tests.pico.board import Pico, micropython_with_files
from tests.support.micropython import run_as_typed

PROGRAM = """
import gc, time
from array import array
gc.collect()
free = gc.mem_free()
import mcupack
model = mcupack.load('model')
gc.collect()
print('heap taken by load:', free - gc.mem_free())
tensor = model.inputs[0]
values = array('f', [3.3 * tensor.scale] * len(tensor))
def microseconds(call, *arguments):
    start = time.ticks_us()
    call(*arguments)
    return time.ticks_diff(time.ticks_us(), start)
real = microseconds(model.predict_real, values)
tensor.set_real(values)
bare = microseconds(model.run)
print('run:', bare, 'us; predict_real:', real, 'us; ratio:', real / bare)
"""


def main(model):
    with tempfile.TemporaryDirectory() as name, mock.patch.multiple(repl, _ANSWER_SECONDS=10, _PROMPT_SECONDS=60):
        folder = Path(name)
        api.pack(model, "pico-micropython", folder / "model.zip", name="model")
        zipfile.ZipFile(folder / "model.zip").extractall(folder)
        with Pico(micropython_with_files(folder)) as pico, open_port(pico.port_name) as port:
            prompt = repl.RawRepl(port)
            prompt.reach_prompt()
            print(run_as_typed(prompt, PROGRAM, seconds=600))


if __name__ == "__main__":
    main(sys.argv[1])
